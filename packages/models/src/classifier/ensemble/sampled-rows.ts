// Encoded training rows in memory, without their zeros, which most one-hot inputs are.
import { IGNORED_LABEL, type LabelledBatch } from '@millrace/core';

/** About 150 MB while the trees are grown. */
const MOST = { rows: 400_000, entries: 10e6, cells: 2 ** 27 };

export interface SampledRows {
  readonly width: number;
  readonly labels: Int32Array;
  /** Row r has the entries from `offsets[r]` up to `offsets[r + 1]`. */
  readonly offsets: Int32Array;
  readonly inputs: Int32Array;
  readonly values: Float32Array;
}

/** The labelled rows of the first batches, as many as the limits allow of a split of `count` rows. */
export async function sampleRows(
  batches: AsyncIterable<LabelledBatch>,
  count: number,
  width: number,
): Promise<SampledRows> {
  const most = Math.min(count, MOST.rows, Math.ceil(MOST.cells / width));
  // Pages that are never written take no memory.
  const room = Math.min(most * width, MOST.entries + width);
  const [inputs, values] = [new Int32Array(room), new Float32Array(room)];
  const [labels, offsets] = [new Int32Array(most), new Int32Array(most + 1)];
  let [rows, entries] = [0, 0];
  const isFull = (): boolean => rows === most || entries >= MOST.entries;
  for await (const batch of batches) {
    for (let row = 0; row < batch.labels.length && !isFull(); row++) {
      if (batch.labels[row] === IGNORED_LABEL) continue;
      for (let input = 0; input < width; input++) {
        const value = batch.values[row * width + input];
        if (value === 0) continue;
        inputs[entries] = input;
        values[entries++] = value;
      }
      labels[rows++] = batch.labels[row];
      offsets[rows] = entries;
    }
    if (isFull()) break;
  }
  return {
    width,
    labels: labels.subarray(0, rows),
    offsets: offsets.subarray(0, rows + 1),
    inputs: inputs.subarray(0, entries),
    values: values.subarray(0, entries),
  };
}

/** The values of one input, with how many rows have each or a lower one. */
export interface Distribution {
  readonly values: readonly number[];
  readonly ranks: readonly number[];
}

/** Each input's in turn. */
export function* distributionsOf({ width, labels, inputs, values }: SampledRows): Generator<Distribution> {
  const starts = new Int32Array(width + 1);
  for (const input of inputs) starts[input + 1]++;
  for (let input = 0; input < width; input++) starts[input + 1] += starts[input];
  const [byInput, next] = [new Float32Array(values.length), starts.slice()];
  for (let i = 0; i < values.length; i++) byInput[next[inputs[i]]++] = values[i];
  for (let input = 0; input < width; input++) {
    const sorted = byInput.subarray(starts[input], starts[input + 1]).sort();
    const found = { values: [] as number[], ranks: [] as number[] };
    let [zeros, rank] = [labels.length - sorted.length, 0];
    function add(value: number, rows: number): void {
      if (rows === 0) return;
      if (found.values.at(-1) !== value) found.values.push(value);
      found.ranks[found.values.length - 1] = rank += rows;
    }
    for (const value of sorted) {
      if (value > 0) {
        add(0, zeros);
        zeros = 0;
      }
      add(value, 1);
    }
    add(0, zeros);
    yield found;
  }
}

/** Where to cut the values into at most `bins` of about equally many rows: after each of these indices. */
export function quantileCuts({ values, ranks }: Distribution, bins: number): number[] {
  const [cuts, rows] = [[] as number[], ranks[ranks.length - 1]];
  for (let i = 0, done = 0; i + 1 < values.length && cuts.length + 1 < bins; i++) {
    const size = (rows - done) / (bins - cuts.length);
    // A value that many rows have gets a bin to itself.
    if (values.length > bins && ranks[i] - done < size && ranks[i + 1] - ranks[i] < size) continue;
    cuts.push(i);
    done = ranks[i];
  }
  return cuts;
}
