// A set of fingerprints, each with a byte of its own, at 12 to 24 bytes each. A Map takes four times that and stops at 2^24.

export class KeySet {
  /** Open addressing. 0 marks a free slot, and no fingerprint is 0. */
  private slots = new BigUint64Array(1024);
  private marks = new Uint8Array(this.slots.length);
  size = 0;

  has(key: bigint): boolean {
    return this.slots[this.slotOf(key)] === key;
  }

  /** All the bits that the key was added with. */
  markOf(key: bigint): number {
    return this.marks[this.slotOf(key)];
  }

  /** False if the key was there already. */
  add(key: bigint, mark = 0): boolean {
    const slot = this.slotOf(key);
    this.marks[slot] |= mark;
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
    const { slots, marks } = this;
    this.slots = new BigUint64Array(slots.length * 2);
    this.marks = new Uint8Array(this.slots.length);
    slots.forEach((key, from) => {
      if (key === 0n) return;
      const slot = this.slotOf(key);
      this.slots[slot] = key;
      this.marks[slot] = marks[from];
    });
  }
}
