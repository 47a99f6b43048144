import { IGNORED_LABEL, type PackedBatch, type PaddedBatch } from '@millrace/core';

/** The same sequences in a rectangle, for a network that takes [sequences, steps, width]. */
export function toPadded({ values, width, offsets, labels, samples, next }: PackedBatch): PaddedBatch {
  const lengths = offsets.subarray(1).map((end, i) => end - offsets[i]);
  const steps = lengths.reduce((longest, length) => Math.max(longest, length), 0);
  const padded = {
    values: new Float32Array(lengths.length * steps * width),
    labels: new Int32Array(lengths.length * steps).fill(IGNORED_LABEL),
  };
  for (let i = 0; i < lengths.length; i++) {
    padded.values.set(values.subarray(offsets[i] * width, offsets[i + 1] * width), i * steps * width);
    padded.labels.set(labels.subarray(offsets[i], offsets[i + 1]), i * steps);
  }
  return { ...padded, shape: [lengths.length, steps, width], lengths, samples, next };
}
