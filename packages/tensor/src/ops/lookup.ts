import * as tf from '@tensorflow/tfjs';
import { eachStep } from '../replay/each-step.js';
import { type Operation, requireShape, run } from './operation.js';
import { withGradient } from './tape.js';

export const Lookup: Operation<{ table: tf.Tensor }, { ids: Int32Array }> = {
  name: 'Lookup',
  outputs: ({ table }, { ids }) => ({ output: [ids.length, table.shape[1] ?? 0] }),
  portable: ({ table }, { ids }) => ({
    output: withGradient(
      table,
      () => tf.gather(table, ids),
      // The stock gradient of a gather takes time in proportion to entries times ids.
      (gradient) => tf.scatterND(tf.tensor(ids, [ids.length, 1]), gradient, table.shape),
    ),
  }),
};

function checkIds(ids: Int32Array, entries: number): object {
  for (let i = 0, count = ids.length; i < count; i++) {
    const id = ids[i];
    if (id < 0 || id >= entries) throw new RangeError(`Id ${id} is not one of the table's ${entries} rows.`);
  }
  return {};
}

export const checkedIds = (ids: Int32Array, entries: number): { ids: Int32Array } =>
  eachStep({ ids }, () => checkIds(ids, entries));

/** PyTorch's `Embedding`: the rows of table [entries, width] that `ids` name, as [ids, width]. */
export function lookup(table: tf.Tensor, ids: Int32Array): tf.Tensor2D {
  const [entries, width] = table.shape;
  requireShape('The table', table, [entries, width]);
  return run(Lookup, { table }, checkedIds(ids, entries)).output as tf.Tensor2D;
}
