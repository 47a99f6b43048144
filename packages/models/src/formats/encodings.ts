// The types in which weights are written.
import { UserError } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { type NamedArray, valuesOf } from '../weights.js';
import { bitsOf, toBf16 } from './element-types.js';

const LARGEST_HALF = 65_504;
const Q8_BLOCK = 32;
/** Whole blocks, and far less than Node can hash or write at once. */
const PIECE_LENGTH = 2 ** 22;

/** Rounds to the nearest, and a tie to the even one. `undefined` if a value is too large. */
function toHalves(values: Float32Array): Uint16Array | undefined {
  const [bits, halves] = [bitsOf(values), new Uint16Array(values.length)];
  for (let i = 0; i < bits.length; i++) {
    const size = bits[i] & 0x7fffffff;
    if (size >= 0x477ff000) return undefined;
    // Below 2^-14 halves count in steps of 2^-24. Adding 2^23 makes float32 round to whole steps.
    const half =
      size < 0x38800000
        ? Math.fround(Math.abs(values[i]) * 2 ** 24 + 2 ** 23) - 2 ** 23
        : (size - 0x38000000 + 0xfff + ((size >>> 13) & 1)) >>> 13;
    halves[i] = half | ((bits[i] >>> 16) & 0x8000);
  }
  return halves;
}

/** llama.cpp's Q8_0: each block is a float16 scale, and then a signed byte for each value. */
function toQ8(values: Float32Array): Int8Array | undefined {
  const scales = new Float32Array(values.length / Q8_BLOCK);
  const blocks = new Int8Array(scales.length * (2 + Q8_BLOCK));
  for (let block = 0; block < scales.length; block++) {
    const [from, to] = [block * Q8_BLOCK, block * (2 + Q8_BLOCK) + 2];
    let largest = 0;
    for (let i = 0; i < Q8_BLOCK; i++) largest = Math.max(largest, Math.abs(values[from + i]));
    scales[block] = largest / 127;
    const inverse = scales[block] && Math.fround(1 / scales[block]);
    for (let i = 0; i < Q8_BLOCK; i++) {
      const scaled = Math.fround(values[from + i] * inverse);
      // Storing cuts toward zero, so a tie goes away from it.
      blocks[to + i] = scaled + 0.5 - Number(scaled < 0);
    }
  }
  const [halves, words] = [toHalves(scales), new Uint16Array(blocks.buffer)];
  halves?.forEach((half, block) => (words[block * (1 + Q8_BLOCK / 2)] = half));
  return halves && blocks;
}

export type Dtype = 'f32' | 'f16' | 'bf16' | 'q8_0';

interface Encoding {
  /** So many values take so many bytes. */
  readonly block: number;
  readonly bytes: number;
  encode(values: Float32Array): ArrayBufferView | undefined;
}

export const ENCODINGS: Readonly<Record<Dtype, Encoding>> = {
  f32: { block: 1, bytes: 4, encode: (values) => values },
  f16: { block: 1, bytes: 2, encode: toHalves },
  bf16: { block: 1, bytes: 2, encode: toBf16 },
  q8_0: { block: Q8_BLOCK, bytes: 2 + Q8_BLOCK, encode: toQ8 },
};

/** An array's bytes in order. Those of `f32` are its own memory. */
export function* encodedPieces(name: string, array: NamedArray, dtype: Dtype): Generator<Buffer> {
  const values = valuesOf(array);
  for (let at = 0; at < values.length; at += PIECE_LENGTH) {
    const piece = ENCODINGS[dtype].encode(values.subarray(at, at + PIECE_LENGTH));
    if (!piece)
      throw new UserError(
        `${name} has a value that is too large for ${dtype}, as float16 ends at ${LARGEST_HALF}. Export it with --dtype bf16 or f32.`,
      );
    yield asBuffer(piece);
  }
}

/** Whether bfloat16 holds every value exactly, as it does for weights that came so and have not been trained since. */
export function isExactInBf16(array: NamedArray): boolean {
  const bits = bitsOf(valuesOf(array));
  for (let i = 0; i < bits.length; i++) if (bits[i] & 0xffff) return false;
  return true;
}
