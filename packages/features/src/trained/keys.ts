// A key is a 53-bit hash of a row's content, and a set of them is a sorted Float64Array: 8 bytes a row. Runs store
// keys, so the hashes here must never change. A collision can only leave one more row out of a score.

/** Sorted and distinct. */
export type Keys = Float64Array;

export const NO_KEYS: Keys = new Float64Array();

/** MurmurHash3's finaliser. */
function scramble(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return word ^ (word >>> 16);
}

/** The key of a hash's two 32-bit lanes. */
export const keyOf = (low: number, high: number): number =>
  (scramble(high) >>> 11) * 2 ** 32 + (scramble(low) >>> 0);

/** Hashes 32-bit words. Reading `key` does not end it. */
export class Hash {
  private readonly lanes = new Int32Array(2);

  start(): this {
    this.lanes[0] = 0x243f6a88;
    this.lanes[1] = 0x13198a2e;
    return this;
  }

  add(words: ArrayLike<number>, from = 0, to = words.length): this {
    let low = this.lanes[0];
    let high = this.lanes[1];
    for (let i = from; i < to; i++) {
      low = Math.imul(low ^ words[i], 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul((high + words[i]) | 0, 0x85ebca77);
      high = (((high << 13) | (high >>> 19)) + low) | 0;
    }
    this.lanes[0] = low;
    this.lanes[1] = high;
    return this;
  }

  get key(): number {
    return keyOf(this.lanes[0], this.lanes[1]);
  }
}

/** Gathers keys in any order. */
export class KeyList {
  private keys: Float64Array;
  private count = 0;

  constructor(expected: number) {
    this.keys = new Float64Array(expected + 1);
  }

  push(key: number): void {
    if (this.count === this.keys.length) {
      const full = this.keys;
      this.keys = new Float64Array(2 * full.length);
      this.keys.set(full);
    }
    this.keys[this.count++] = key;
  }

  finish(): Keys {
    const keys = this.keys.subarray(0, this.count).sort();
    let distinct = 0;
    for (let i = 0; i < keys.length; i++) if (i === 0 || keys[i] !== keys[i - 1]) keys[distinct++] = keys[i];
    return keys.subarray(0, distinct);
  }
}

export function union(sets: readonly Keys[]): Keys {
  const list = new KeyList(sets.reduce((count, { length }) => count + length, 0));
  for (const keys of sets) for (let i = 0; i < keys.length; i++) list.push(keys[i]);
  return list.finish();
}

export function difference(keys: Keys, without: Keys): Keys {
  const list = new KeyList(0);
  for (let i = 0, at = 0; i < keys.length; i++) {
    while (at < without.length && without[at] < keys[i]) at++;
    if (without[at] !== keys[i]) list.push(keys[i]);
  }
  return list.finish();
}

const GUESSES = 4;

/** Keys are spread evenly, so a key's value tells its place, with far fewer cache misses than bisecting has. */
function includes(keys: Keys, key: number): boolean {
  const last = keys.length - 1;
  if (last < 0) return false;
  let at = 0;
  for (let guess = 0; guess < GUESSES; guess++)
    at = Math.max(0, Math.min(last, at + Math.round(((key - keys[at]) / 2 ** 53) * last)));
  while (at > 0 && keys[at] > key) at--;
  while (at < last && keys[at] < key) at++;
  return keys[at] === key;
}

const FILTER_BITS_PER_KEY = 16;

/** Looks keys up in several sets. Most are in none, which a table of bits tells without a search. */
export class KeyIndex {
  private readonly filter: Int32Array;
  private readonly mask: number;

  constructor(private readonly sets: readonly Keys[]) {
    const count = sets.reduce((total, { length }) => total + length, 2);
    this.mask = 2 ** Math.min(30, Math.ceil(Math.log2(FILTER_BITS_PER_KEY * count))) - 1;
    this.filter = new Int32Array((this.mask >>> 5) + 1);
    for (const keys of sets)
      for (let i = 0; i < keys.length; i++) this.filter[(keys[i] & this.mask) >>> 5] |= 1 << keys[i];
  }

  has(key: number): boolean {
    return this.mayHave(key) && this.sets.some((keys) => includes(keys, key));
  }

  /** The same for a hash's lanes, in integers alone until the table says that it may be there. */
  hasLanes(low: number, high: number): boolean {
    return this.mayHave(scramble(low)) && this.has(keyOf(low, high));
  }

  /** Only the low 32 bits count. */
  private mayHave(key: number): boolean {
    return (this.filter[(key & this.mask) >>> 5] & (1 << key)) !== 0;
  }
}
