// Tells copies from rows that really recur, as short games do. Originals of one format that differ in their text are
// different rows, even with equal content. Across formats, equal content is a copy. So a content has as many rows as
// the format that has most of it, in whatever order the originals come.
import type { Split } from '@millrace/core';
import { SPLITS } from '@millrace/core/internal';
import { KeySet } from '../key-set.js';

/** What a row was read from. */
export interface Original {
  /** Of its text. */
  readonly fingerprint: bigint;
  /** From 0 to 3. */
  readonly format: number;
  /** The key that decides its split, where that is not the stored row's own. */
  readonly content?: bigint;
}

const FORMATS = [0, 1, 2, 3];
/** For a row that is known by its values alone. */
export const NO_FORMAT = 3;
/** In the journal, the lowest bits of a content's key give way to its format and its split. */
const TAG_BITS = 4n;

const shortened = (content: bigint): bigint => content >> TAG_BITS || 1n;

export class SeenRows {
  private readonly originals = new KeySet();
  /** Marked with a bit for each format, and above those with the split. */
  private readonly contents = new KeySet();
  /** How many originals of each format there are, for the few contents that have several. */
  private readonly recurring = new Map<bigint, number[]>();

  splitOf(content: bigint): Split | undefined {
    const mark = this.contents.markOf(shortened(content));
    return mark === 0 ? undefined : SPLITS[mark >> FORMATS.length];
  }

  /** Appends to `keys` what `restore` needs. */
  add(
    content: bigint,
    { fingerprint, format }: Original,
    split: Split,
    keys: bigint[],
  ): 'new' | 'copy' | 'other-format' {
    const original = fingerprint ^ content || 1n;
    if (!this.originals.add(original)) return 'copy';
    const [key, place] = [shortened(content), SPLITS.indexOf(split)];
    keys.push(original, (key << TAG_BITS) | BigInt(place * FORMATS.length + format));
    return this.count(key, format, place) ? 'new' : 'other-format';
  }

  restore(keys: BigUint64Array): void {
    for (let i = 0; i < keys.length; i += 2) {
      const tag = Number(BigInt.asUintN(Number(TAG_BITS), keys[i + 1]));
      this.originals.add(keys[i]);
      this.count(keys[i + 1] >> TAG_BITS, tag % FORMATS.length, Math.floor(tag / FORMATS.length));
    }
  }

  /** Whether the format now has more of this content than any had before. */
  private count(key: bigint, format: number, place: number): boolean {
    const mark = this.contents.markOf(key);
    this.contents.add(key, (place << FORMATS.length) | (1 << format));
    if (mark === 0) return true;
    const counts = this.recurring.get(key) ?? FORMATS.map((other) => (mark >> other) & 1);
    const most = Math.max(...counts);
    if (++counts[format] > 1) this.recurring.set(key, counts);
    return counts[format] > most;
  }
}
