// Several datasets as one. Whose turn it is follows from the number of batches so far, so one cursor places them all.
import {
  type Batch,
  type Cursor,
  type DataOrder,
  type Dataset,
  defineDataset,
  fromPull,
  type Share,
  toPull,
  UserError,
} from '@millrace/core';
import { joinIdentities, sum } from '@millrace/core/internal';

/** How many of the first `count` batches each part gives. One more batch raises exactly one of them. */
function apportion(count: number, weights: readonly number[]): number[] {
  return weights.map((weight, i) => {
    const own = i === weights.length - 1 ? count : Math.floor((count * weight) / sum(weights.slice(i)));
    count -= own;
    return own;
  });
}

function cursorAfter(count: number, { rows, batchesPerEpoch }: Dataset): Cursor {
  return {
    epoch: Math.floor(count / batchesPerEpoch),
    position: Math.ceil(((count % batchesPerEpoch) * rows) / batchesPerEpoch),
  };
}

/**
 * Takes whole batches from the datasets in turn, in proportion to the weights, and starts each again when it runs out.
 * An epoch has as many batches as all of them together. Without weights, it has each batch once.
 */
export function mix<B extends Batch>(datasets: readonly Dataset<B>[], given?: readonly number[]): Dataset<B> {
  const weights = given ?? datasets.map(({ batchesPerEpoch }) => batchesPerEpoch);
  const empty = datasets.findIndex(({ batchesPerEpoch }) => batchesPerEpoch === 0);
  if (empty >= 0) throw new UserError(`Dataset ${empty + 1} of the mix has no rows.`);
  if (weights.length !== datasets.length || !weights.every((weight) => weight > 0 && weight < Infinity))
    throw new RangeError(`A mix of ${datasets.length} datasets needs as many weights, each above 0.`);
  const length = sum(datasets.map(({ batchesPerEpoch }) => batchesPerEpoch));
  const origins = new WeakMap<B, (share: Share) => B | undefined>();

  async function* batches(from: Cursor, { seed, epochs = 1 }: DataOrder): AsyncGenerator<B> {
    let count = from.epoch * length + from.position;
    const taken = apportion(count, weights);
    const readers = datasets.map((dataset, i) =>
      toPull(dataset.batches(cursorAfter(taken[i], dataset), { seed, epochs: Infinity })),
    );
    try {
      while (++count <= epochs * length) {
        const turn = apportion(count, weights).findIndex((due, i) => due > taken[i]);
        taken[turn]++;
        const own = (await readers[turn].next()).value as B;
        const batch = { ...own, next: { epoch: Math.floor(count / length), position: count % length } };
        origins.set(batch, (share) => datasets[turn].slice?.(own, share));
        yield batch;
      }
    } finally {
      await Promise.all(readers.map((reader) => reader.return()));
    }
  }

  const identity = joinIdentities(datasets.map((dataset) => dataset.identity));
  // Under other weights, the same cursor is another place in each dataset.
  const shares = given ? [`weights ${given.map((weight) => weight / sum(given)).join()}`] : [];
  return defineDataset({
    rows: length,
    batchesPerEpoch: length,
    identity: identity && { ...identity, checksums: [...identity.checksums, ...shares] },
    batches: (from, order) => fromPull(() => batches(from, order)),
    slice: datasets.every((dataset) => dataset.slice !== undefined)
      ? (batch, share) => origins.get(batch)?.(share) as B
      : undefined,
  });
}
