// A rank's slice of each kind of batch. The slices of all ranks, in order, make up the batch.
import { IGNORED_LABEL, type PackedBatch } from './batches.js';
import type { DenseBatch, DenseRows, LabelledBatch } from './dense/batches.js';
import { sliceLinks } from './graph/graph-shards.js';
import type { EdgeBatch } from './graph/graph.js';
import { type Share, stretchOf } from './ranks/ranks.js';
import type { TokenBatch } from './tokens/tokens.js';

/** A copy of a rank's rows, of `rows` that have one width. */
function rowsOf<T extends Float32Array | Int32Array>(values: T, rows: number, share: Share): T {
  const [from, to] = stretchOf(rows, share).map((row) => (row * values.length) / rows);
  return values.slice(from, to) as T;
}

/** Whole sequences, cut where the ranks' numbers of steps come out most even. */
export function slicePacked(batch: PackedBatch, share: Share): PackedBatch {
  const { values, width, offsets, labels, next } = batch;
  const sequences = offsets.length - 1;
  const [first, end] = stretchOf(offsets[sequences], share).map((step) =>
    offsets.findIndex((start, i) => i === sequences || start + offsets[i + 1] >= 2 * step),
  );
  const [from, to] = [offsets[first], offsets[end]];
  const own = labels.slice(from, to);
  return {
    values: values.slice(from * width, to * width),
    width,
    offsets: offsets.slice(first, end + 1).map((offset) => offset - from),
    labels: own,
    samples: labelled(own),
    next,
    firstRow: from,
  };
}

export function sliceTokens(batch: TokenBatch, share: Share): TokenBatch {
  const { windows, inputs, targets, positions, next } = batch;
  const [from, to] = stretchOf(windows, share);
  const [ownInputs, ownTargets] = [inputs, targets].map((tokens) => rowsOf(tokens, windows, share));
  return {
    windows: to - from,
    inputs: ownInputs,
    targets: ownTargets,
    ...(positions && { positions: rowsOf(positions, windows, share) }),
    samples: labelled(ownTargets),
    next,
    firstRow: from,
  };
}

/** An edge stays with its negative. */
export function sliceEdges(batch: EdgeBatch, share: Share): EdgeBatch {
  const [from, to] = stretchOf(batch.samples / 2, share).map((pair) => 2 * pair);
  return { ...batch, ...sliceLinks(batch, from, to), samples: to - from, firstRow: from };
}

function sliceRows({ values, shape }: DenseRows, share: Share): DenseRows & { firstRow: number } {
  const [from, to] = stretchOf(shape[0], share);
  return { values: rowsOf(values, shape[0], share), shape: shape.with(0, to - from), firstRow: from };
}

export function sliceDense(batch: DenseBatch, share: Share): DenseBatch {
  const rows = sliceRows(batch, share);
  const targets = rowsOf(batch.targets, batch.shape[0], share);
  return { ...rows, targets, samples: rows.shape[0], next: batch.next };
}

export function sliceLabelled(batch: LabelledBatch, share: Share): LabelledBatch {
  const labels = rowsOf(batch.labels, batch.shape[0], share);
  return { ...sliceRows(batch, share), labels, samples: labelled(labels), next: batch.next };
}

function labelled(labels: Int32Array): number {
  return labels.reduce((count, label) => count + Number(label !== IGNORED_LABEL), 0);
}
