// Rows with each input reduced to a bin, from which a tree finds its splits by histograms.
import type { SampledRows } from './sampled-rows.js';

export interface BinnedRows {
  readonly labels: Int32Array;
  /** For each input, the upper ends of all its bins but the last. */
  readonly thresholds: readonly Float32Array[];
  /** Each input's first bin among those of all inputs, and then their count. */
  readonly firstBins: Int32Array;
  /** Each input's own bin for 0. Rows do not list it. */
  readonly zeroBins: Uint8Array;
  /** Row r lists the `bins` from `offsets[r]` up to `offsets[r + 1]`. */
  readonly offsets: Int32Array;
  readonly bins: Int32Array;
  /** [inputs, rows], each input's own bins. */
  readonly byInput: Uint8Array;
}

function binOf(thresholds: Float32Array, value: number): number {
  let [low, high] = [0, thresholds.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (value > thresholds[middle]) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** It takes over the memory of `rows`. */
export function binRows(rows: SampledRows, thresholds: readonly Float32Array[]): BinnedRows {
  const { width, labels, offsets, inputs, values } = rows;
  const count = labels.length;
  const zeroBins = Uint8Array.from(thresholds, (own) => binOf(own, 0));
  const [firstBins, byInput] = [new Int32Array(width + 1), new Uint8Array(width * count)];
  thresholds.forEach((own, input) => {
    firstBins[input + 1] = firstBins[input] + own.length + 1;
    if (zeroBins[input] > 0) byInput.fill(zeroBins[input], input * count, (input + 1) * count);
  });
  for (let row = 0, from = 0, kept = 0; row < count; row++) {
    for (const end = offsets[row + 1]; from < end; from++) {
      const input = inputs[from];
      const bin = binOf(thresholds[input], values[from]);
      if (bin === zeroBins[input]) continue;
      byInput[input * count + row] = bin;
      inputs[kept++] = firstBins[input] + bin;
    }
    offsets[row + 1] = kept;
  }
  return {
    labels,
    thresholds,
    firstBins,
    zeroBins,
    offsets,
    bins: inputs.subarray(0, offsets[count]),
    byInput,
  };
}
