// Pairs of vectors as shards. A pair's split follows its source, so that copies go the same way.
import { UserError } from '@millrace/core';
import {
  fixedLists,
  MAX_VECTOR_WIDTH,
  numbers,
  type PairWidths,
  rowsPerBlock,
  SIDES,
  texts,
} from '@millrace/core/internal';
import { RecordBatch } from 'apache-arrow';
import { DrawnSplits } from '../conversion/drawn-splits.js';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { keyOf } from '../fingerprint.js';
import { firstNonFinite } from './vectors.js';

export interface Pair {
  readonly source: Float32Array;
  readonly target: Float32Array;
  /** The source's file, or the image. */
  readonly origin: string;
  /** The row in that file, or which jittered copy of the image it is; 0 is the image itself. */
  readonly index: number;
}

/** It goes into the manifest. */
export interface PairContext {
  /** Of images. */
  readonly preprocessing?: unknown;
  readonly notes: readonly string[];
}

/** -0 is 0. */
const keyOfVector = (vector: Float32Array): bigint =>
  keyOf(vector.includes(0) ? vector.map((value) => value + 0) : vector);

function toArrow(pairs: readonly Pair[]): RecordBatch {
  const [source, target] = SIDES.map((side) => {
    const width = pairs[0][side].length;
    const values = new Float32Array(pairs.length * width);
    pairs.forEach((pair, row) => values.set(pair[side], row * width));
    return fixedLists(values, width);
  });
  const origin = texts(pairs.map((pair) => pair.origin));
  return new RecordBatch({
    source,
    target,
    origin,
    index: numbers(Int32Array.from(pairs, ({ index }) => index)),
  });
}

export const PAIRS: Storage<Pair, Pair, PairContext> = {
  name: 'pairs',
  placer(writer, context) {
    const areImages = context.preprocessing !== undefined;
    return new DrawnSplits<Pair>(writer, {
      toArrow,
      groupRows: rowsPerBlock(1),
      keepsCopies: !areImages,
      isAugmented: ({ index }) => areImages && index > 0,
      sourceOf: ({ origin, index }) => (areImages ? origin : `${origin}:${index}`),
      keysOf({ source, target, origin }) {
        const widths = (writer.shape ??= { source: source.length, target: target.length }) as PairWidths;
        if (source.length !== widths.source || target.length !== widths.target)
          throw new UserError(
            `${origin} has a pair of widths ${source.length} and ${target.length}, where others have ${widths.source} and ${widths.target}.`,
          );
        return {
          content: keyOfVector(source),
          labels: keyOf(target),
          bytes: source.byteLength + target.byteLength,
        };
      },
      about: () => ({ widths: writer.shape, ...context }),
    });
  },
  valuesOf: (pair) => [{ ...pair }],
  rowOf({ origin = '', index = 0, ...sides }: Partial<Pair>) {
    const [source, target] = SIDES.map((side) => Float32Array.from(sides[side] ?? []));
    if (
      [source, target].some(
        (vector) => vector.length === 0 || vector.length > MAX_VECTOR_WIDTH || firstNonFinite(vector) >= 0,
      )
    )
      throw new UserError(
        `${origin}:${index}: a pair needs a source and a target, each of 1 to ${MAX_VECTOR_WIDTH} finite numbers.`,
      );
    return { source, target, origin, index };
  },
  contextOf: () => ({ notes: [] }),
};

export const pairs: BuiltInKind<Pair> = kindWith(PAIRS);
