const WIDTH = 3;

/** From two int32 to a value of 0 or more. It is one flat array, since a BPE's time goes on cache misses in its merges. */
export class PairTable {
  /** [slots, WIDTH]: left, right and value, which is -1 in an empty slot. */
  private readonly slots: Int32Array;
  private readonly bits: number;

  constructor(mostPairs: number) {
    this.bits = Math.ceil(Math.log2(mostPairs + 1)) + 1;
    this.slots = new Int32Array(WIDTH * 2 ** this.bits).fill(-1);
  }

  /** -1 for a pair that is not there. */
  get(left: number, right: number): number {
    return this.slots[this.placeOf(left, right) + 2];
  }

  set(left: number, right: number, value: number): void {
    this.slots.set([left, right, value], this.placeOf(left, right));
  }

  private placeOf(left: number, right: number): number {
    const { slots } = this;
    let at = WIDTH * (Math.imul(Math.imul(left, 0x85ebca6b) ^ right, 0x9e3779b1) >>> (32 - this.bits));
    while (slots[at + 2] >= 0 && (slots[at] !== left || slots[at + 1] !== right))
      at = (at + WIDTH) % slots.length;
    return at;
  }
}
