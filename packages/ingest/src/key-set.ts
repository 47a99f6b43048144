// A set of fingerprints, at 11 to 22 bytes each. A Set takes four times that and stops at 2^24.

export class KeySet {
  /** Open addressing. 0 marks a free slot, and no fingerprint is 0. */
  private slots = new BigUint64Array(1024);
  private size = 0;

  has(key: bigint): boolean {
    return this.slots[this.slotOf(key)] === key;
  }

  /** False if the key was there already. */
  add(key: bigint): boolean {
    const slot = this.slotOf(key);
    if (this.slots[slot] === key) return false;
    this.slots[slot] = key;
    if (++this.size > this.slots.length * 0.75) this.grow();
    return true;
  }

  private slotOf(key: bigint): number {
    const mask = this.slots.length - 1;
    let slot = Number(BigInt.asUintN(31, key)) & mask;
    while (this.slots[slot] !== 0n && this.slots[slot] !== key) slot = (slot + 1) & mask;
    return slot;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new BigUint64Array(old.length * 2);
    for (const key of old) if (key !== 0n) this.slots[this.slotOf(key)] = key;
  }
}
