// Sparse products as gathers: a thread sums the entries of one output, so nothing is scattered. A graph's arrays are
// uploaded once. R relations, T targets, S sources, F input width, D output width.
import type * as tf from '@tensorflow/tfjs';
import { type Convolving, GraphConvolution } from '../../../ops/graph-convolution.js';
import { Lookup } from '../../../ops/lookup.js';
import type { Pattern } from '../../../ops/pattern.js';
import { withScratch } from '../../backend.js';
import { type GpuBackend, kernel } from '../backend.js';
import { Constant, KEPT, type Shader } from '../shader.js';
import { sumByKey, sumRows } from './sums.js';

const constants = ({ offsets, columns }: Pattern): Shader['read'] => ({
  offsets: new Constant(offsets),
  columns: new Constant(columns),
});

const sumOverRow = (row: string, term: string): string =>
  `for (var entry = offsets[${row}]; entry < offsets[${row} + 1]; entry++) { let other = columns[entry]; sum += ${term}; }`;
const sumUpTo = (limit: string, term: string): string =>
  `for (var other = 0; other < ${limit}; other++) { sum += ${term}; }`;

/** Gives a function that fills a tensor [R, n, m] with `sum`, which its statements make from `r`, `i` and `j`. */
function fillerFor(
  backend: GpuBackend,
  weights: tf.TensorInfo,
  { targets: T, sources: S, dropout }: Convolving,
): (filled: tf.TensorInfo, read: Shader['read'], statements: string) => void {
  const [R, F, D] = weights.shape;
  return (filled, read, statements) => {
    const [, n, m] = filled.shape;
    backend.forEach(R * n * m, {
      read,
      write: { filled },
      ints: { n, m, T, S, F, D, seed: dropout.seed },
      floats: { rate: dropout.rate },
      declarations: KEPT,
      body: `
        let j = index % p.m;
        let row = index / p.m;
        let i = row % p.n;
        let r = row / p.n;
        var sum = 0.0;
        ${statements}
        filled[index] = sum;`,
    });
  };
}

export const sparseKernels = [
  kernel(Lookup, {
    forward(backend, { table, output: rows }, { ids }) {
      const width = table.shape[1];
      const body = 'rows[index] = table[ids[index / p.width] * p.width + index % p.width];';
      backend.forEach(ids.length * width, { read: { table, ids }, write: { rows }, ints: { width }, body });
    },

    backward: (backend, _, { ids }, { outputGradient: rows, gradients }) =>
      sumByKey(backend, {
        keys: ids,
        total: gradients.table,
        read: { rows },
        term: 'rows[item * p.width + j]',
      }),
  }),

  kernel(GraphConvolution, {
    forward(backend, { weights, input, output }, job) {
      const [{ group, targets, sources, features }, [R, , D]] = [job, weights.shape];
      const fill = fillerFor(backend, weights, job);
      const term = 'kept(row * p.F + other) * weights[(r * p.F + other) * p.D + j]';
      const product = features
        ? sumOverRow('i', term)
        : input
          ? sumUpTo('p.F', `input[i * p.F + other] * ${term}`)
          : 'sum = kept(row) * weights[index];';
      withScratch(
        backend,
        [
          [R, sources, D],
          [R, targets, D],
        ],
        (messages, sums) => {
          const scales = new Constant(group.sourceScales);
          fill(
            messages,
            { weights, input, scales, ...(features && constants(features.byNode)) },
            `${product} sum *= scales[row];`,
          );
          fill(
            sums,
            { messages, scales: new Constant(group.targetScales), ...constants(group.byTarget) },
            `${sumOverRow('row', 'messages[(r * p.S + other) * p.D + j]')} sum *= scales[row];`,
          );
          sumRows(backend, sums, output);
        },
      );
    },

    backward(backend, { weights, input }, job, { outputGradient, gradients }) {
      const [{ group, sources, features }, [R, F, D]] = [job, weights.shape];
      const fill = fillerFor(backend, weights, job);
      const scales = {
        sourceScales: new Constant(group.sourceScales),
        targetScales: new Constant(group.targetScales),
      };
      const read = { outputGradient, ...scales, ...constants(group.bySource) };
      const forMessage = `${sumOverRow('row', 'targetScales[r * p.T + other] * outputGradient[other * p.D + j]')} sum *= sourceScales[row];`;
      if (!input && !features) return fill(gradients.weights, read, `${forMessage} sum *= kept(row);`);
      withScratch(backend, [[R, sources, D]], (messages) => {
        fill(messages, read, forMessage);
        const term = 'kept((r * p.S + other) * p.F + i) * messages[(r * p.S + other) * p.D + j]';
        if (features)
          return fill(
            gradients.weights,
            { messages, ...constants(features.byFeature) },
            sumOverRow('i', term),
          );
        fill(gradients.weights, { messages, input }, sumUpTo('p.S', `input[other * p.F + i] * ${term}`));
        withScratch(backend, [[R, sources, F]], (terms) => {
          fill(
            terms,
            { messages, weights },
            `${sumUpTo('p.D', 'messages[row * p.D + other] * weights[(r * p.F + j) * p.D + other]')} sum *= kept(index);`,
          );
          sumRows(backend, terms, gradients.input as tf.TensorInfo);
        });
      });
    },
  }),
];
