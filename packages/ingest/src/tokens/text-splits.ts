// The splits of text. A document goes by a hash of its content, so copies stay together whatever their files' names and
// order, and one that is among the held-out inputs does not also train. Where documents are too few or too large for
// that to give about the share that is asked for, each gives its end instead, as a single text does in nanoGPT.
import { createHash, type Hash } from 'node:crypto';
import type { Split } from '@millrace/core';
import { SPLITS } from '@millrace/core/internal';
import { KeySet } from '../key-set.js';
import { END_OF_TEXT, LONG_DOCUMENT } from './pieces.js';

/** A document draws one of this many lots, and those below a limit validate. */
const LOTS = 2 ** 16;
/** How far from the share, as a part of it, the plain draw may be, and then the best limit. */
const [TOLERANCE_OF_DRAW, TOLERANCE] = [1 / 4, 1 / 3];

interface Document {
  /** `undefined` if it is all white space. */
  readonly key?: bigint;
  /** In characters. */
  readonly length: number;
}

/** Its key is that of its document so far. */
export interface KeyedPiece extends Document {
  readonly opensDocument: boolean;
  /** Of its input. */
  readonly split: Split;
  /** It is never cut, as a conversation is not. */
  readonly isWhole?: boolean;
}

/** Where a piece goes. */
export type Placement =
  | { readonly heldOutAs: Split }
  | {
      readonly split: Split;
      /** How many of its characters. The rest validate. */
      readonly length: number;
    };

/** Accents, kana's voicing marks and Hangul's letters, where they are stored apart. */
const DECOMPOSED = /[\u0300-\u036f]|\u3099|\u309a|[\u1100-\u11ff]/;

/** Copies may differ in their white space, as a file and a JSON line do, and in how their accents are stored. */
export class DocumentHasher {
  private readonly hash: Hash;
  private isBlank = true;

  constructor(seed: number) {
    this.hash = createHash('sha256').update(`${seed} `);
  }

  /** The key of the text so far. */
  add(text: string): bigint | undefined {
    let telling = text.replace(END_OF_TEXT, '').replace(/\s+/g, '');
    // Normalising takes quadratic time on a pile of accents.
    if (DECOMPOSED.test(telling)) telling = telling.replace(/\p{M}{32,}/gu, '').normalize();
    this.hash.update(telling);
    this.isBlank &&= telling === '';
    return this.isBlank ? undefined : this.hash.copy().digest().readBigUInt64LE() || 1n;
  }
}

const lotOf = (key: bigint): number => Number(key >> 48n);

export class TextSplits {
  /** Marked with a bit for each split whose inputs have the document. */
  private readonly heldOut = new KeySet();
  /** Those of several pieces, by number, since the first piece must be placed before the last is met. */
  private readonly long = new Map<number, Document>();
  /** The characters of the training inputs that drew each lot, in short and in long documents. */
  private readonly drawn = { short: new Float64Array(LOTS), long: new Float64Array(LOTS) };
  private readonly totals = { short: 0, long: 0 };
  private limit = 0;
  /** Documents of at least this length give their ends. */
  private cutFrom = Infinity;
  private mayCut = true;

  constructor(private readonly valShare: number) {}

  /** Takes all the pieces twice: for the held-out documents, and then for the others. It yields now and then. */
  *survey(pieces: Iterable<KeyedPiece>, isHeldOut: boolean): Generator<void> {
    let [number, length, last] = [-1, 0, undefined as KeyedPiece | undefined];
    const finish = (): void => {
      if (!last || (last.split !== 'train') !== isHeldOut) return;
      const { key, split, opensDocument } = last;
      if (!opensDocument) this.long.set(number, { key, length });
      if (key === undefined) return;
      if (isHeldOut) this.heldOut.add(key, 1 << SPLITS.indexOf(split));
      else if (!this.heldOut.has(key)) {
        const size = length >= LONG_DOCUMENT ? 'long' : 'short';
        this.drawn[size][lotOf(key)] += length;
        this.totals[size] += length;
      }
    };
    for (const piece of pieces) {
      if (piece.opensDocument) {
        finish();
        [number, length] = [number + 1, 0];
        if (number % LOTS === 0) yield;
      }
      if (piece.isWhole) this.mayCut = false;
      [last, length] = [piece, length + piece.length];
    }
    finish();
  }

  /** Ends the survey, and says how the share is set aside. */
  decide(): string | undefined {
    const { valShare, drawn } = this;
    const { short, long } = this.totals;
    if (valShare === 0 || short + long === 0) return undefined;
    const wanted = valShare * (short + long);
    const usualLimit = Math.max(1, Math.round(valShare * LOTS));
    /** Sets a limit that brings `lengths` near `target`, if there is one. */
    const findsLimit = (lengths: Float64Array, target: number): boolean => {
      const misses = new Float64Array(LOTS + 1).fill(target);
      for (let lot = 0; lot < LOTS; lot++) misses[lot + 1] = misses[lot] - lengths[lot];
      const missAt = (limit: number): number =>
        Math.abs(misses[limit]) / Math.min(wanted, short + long - wanted);
      this.limit = usualLimit;
      if (missAt(usualLimit) > TOLERANCE_OF_DRAW)
        for (let limit = 0; limit <= LOTS; limit++)
          if (missAt(limit) < missAt(this.limit)) this.limit = limit;
      return missAt(this.limit) <= TOLERANCE;
    };
    const isNear = findsLimit(
      drawn.short.map((length, lot) => length + drawn.long[lot]),
      wanted,
    );
    if (!this.mayCut) return 'The val data is a share of the conversations, chosen by their content.';
    if (isNear) return 'The val data is a share of the documents, chosen by their content.';
    this.cutFrom = long > 0 && findsLimit(drawn.short, valShare * short) ? LONG_DOCUMENT : 0;
    return `The val data is the end of each ${this.cutFrom > 0 && short > 0 ? 'long document, and a share of the others' : 'document'}.`;
  }

  /** A function that is given every piece once more, in order. */
  placer(): (piece: KeyedPiece) => Placement {
    let [number, next] = [-1, undefined as Placement | undefined];
    return (piece) => {
      const placement =
        piece.opensDocument || !next ? this.placementOf(this.long.get(++number) ?? piece, piece.split) : next;
      next =
        'split' in placement
          ? { split: placement.split, length: Math.max(0, placement.length - piece.length) }
          : placement;
      return placement;
    };
  }

  private placementOf({ key, length }: Document, split: Split): Placement {
    if (key === undefined) return { split, length };
    const heldOutAs = this.heldOutAs(key, split);
    if (heldOutAs) return { heldOutAs };
    if (split !== 'train') return { split, length };
    if (length >= this.cutFrom) return { split, length: Math.floor(length * (1 - this.valShare)) };
    return { split: lotOf(key) < this.limit ? 'val' : 'train', length };
  }

  /** A split that has the document and goes before `own`. */
  private heldOutAs(key: bigint, own: Split): Split | undefined {
    const place = 31 - Math.clz32(this.heldOut.markOf(key));
    return place > SPLITS.indexOf(own) ? SPLITS[place] : undefined;
  }
}
