// Sequences of different lengths as one array: end to end, or padded to a rectangle.
import { IGNORED_LABEL, type PackedBatch, type PaddedBatch } from '@millrace/core';

/** A number for each step, or a list of numbers for each step. */
export type Sequence = ArrayLike<number> | readonly ArrayLike<number>[];

type Packed = Pick<PackedBatch, 'values' | 'width' | 'offsets'>;

const firstStepOf = (sequences: readonly Sequence[]): number | ArrayLike<number> =>
  sequences.find(({ length }) => length > 0)?.[0] ?? 0;

/** `values` is [steps, width], and sequence s is the steps from offsets[s] up to offsets[s + 1]. */
export function packSequences(sequences: readonly Sequence[]): Packed {
  const offsets = new Int32Array(sequences.length + 1);
  sequences.forEach(({ length }, i) => (offsets[i + 1] = offsets[i] + length));
  const first = firstStepOf(sequences);
  const width = typeof first === 'number' ? 1 : first.length;
  const values = new Float32Array(offsets[sequences.length] * width);
  let at = 0;
  for (const sequence of sequences) {
    for (let i = 0; i < sequence.length; i++, at += width) {
      const step = sequence[i];
      const given = typeof step === 'number' ? 1 : step.length;
      if (given !== width)
        throw new RangeError(`Every step must have ${width} values, and one has ${given}.`);
      if (typeof step === 'number') values[at] = step;
      else values.set(step, at);
    }
  }
  return { values, width, offsets };
}

const lengthsOf = (offsets: Int32Array): Int32Array => offsets.subarray(1).map((end, i) => end - offsets[i]);

const longestOf = (lengths: Int32Array): number =>
  lengths.reduce((most, length) => Math.max(most, length), 0);

/** Copies each sequence, or as much of it as fits, to the start of its row of `padded`. */
function spread<T extends Float32Array | Int32Array>(
  padded: T,
  packed: T,
  offsets: Int32Array,
  width: number,
): T {
  const room = padded.length / (offsets.length - 1);
  for (let i = 0; i < offsets.length - 1; i++)
    padded.set(packed.subarray(offsets[i] * width, offsets[i + 1] * width).subarray(0, room), i * room);
  return padded;
}

/**
 * `shape` is [sequences, steps], or [sequences, steps, width] if the steps are lists. There are as many steps as the
 * longest sequence has, or else `length`, to which longer ones are cut.
 */
export function padSequences(
  sequences: readonly Sequence[],
  { length, padding = 0 }: { readonly length?: number; readonly padding?: number } = {},
): { values: Float32Array; shape: number[]; lengths: Int32Array } {
  const { values, width, offsets } = packSequences(sequences);
  const lengths = lengthsOf(offsets);
  const steps = length ?? longestOf(lengths);
  return {
    values: spread(new Float32Array(lengths.length * steps * width).fill(padding), values, offsets, width),
    shape: [lengths.length, steps, ...(typeof firstStepOf(sequences) === 'number' ? [] : [width])],
    lengths: lengths.map((own) => Math.min(own, steps)),
  };
}

/** The same sequences in a rectangle, for a network that takes [sequences, steps, width]. */
export function toPadded({ values, width, offsets, labels, samples, next }: PackedBatch): PaddedBatch {
  const lengths = lengthsOf(offsets);
  const steps = longestOf(lengths);
  return {
    values: spread(new Float32Array(lengths.length * steps * width), values, offsets, width),
    labels: spread(new Int32Array(lengths.length * steps).fill(IGNORED_LABEL), labels, offsets, 1),
    shape: [lengths.length, steps, width],
    lengths,
    samples,
    next,
  };
}
