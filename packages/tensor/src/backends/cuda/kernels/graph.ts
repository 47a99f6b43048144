// A graph's arrays are uploaded once. R relations, T targets, S sources, F input width, D output width.
import type * as tf from '@tensorflow/tfjs';
import type { Dropout as DropoutRule } from '../../../ops/dropout.js';
import { type Convolving, GraphConvolution } from '../../../ops/graph-convolution.js';
import type { Pattern } from '../../../ops/pattern.js';
import { withScratch } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { Dropout, launchEach, MULTIPROCESSORS, WARPS } from '../grid.js';
import { struct } from '../parameters.js';
import { sumAxis } from '../sums.js';
import { type Matrix, multiply } from '../product.js';

/** As many as a card holds at once. */
const ENOUGH_WARPS = 64 * MULTIPROCESSORS;

const Neighbours = struct('pp ppp iiiii ii iii s');

/** `Neighbours` in cuda/graph.cu. */
interface SparseProduct {
  readonly sizes: readonly [relations: number, rows: number, others: number, width: number];
  /** Of `rows` rows for each relation, or for all alike. */
  readonly pattern: Pattern;
  /** [others, width] for each relation, or for all alike. */
  readonly source: tf.TensorInfo;
  readonly rowScales?: Float32Array;
  readonly entryScales?: Float32Array;
  /** With the steps of its index from relation to relation, row to row, and entry to entry. */
  readonly dropout?: DropoutRule & { readonly steps: readonly number[] };
  readonly relationsInChunk?: number;
}

function sumNeighbours(cuda: CudaBackend, product: SparseProduct, sums: tf.TensorInfo): void {
  const { sizes, pattern, source, rowScales, entryScales, dropout, relationsInChunk = 1 } = product;
  const [relations, rows, others, width] = sizes;
  const [offsets, columns, ...scales] = [pattern.offsets, pattern.columns, rowScales, entryScales].map(
    (array) => array && cuda.constant(array),
  );
  const strides = [
    pattern.offsets.length > relations * rows ? rows : 0,
    source.shape.length > 2 ? others * width : 0,
  ];
  const dropped = [...(dropout?.steps ?? [0, 0, 0]), Dropout(dropout?.rate ?? 0, dropout?.seed ?? 0)];
  const given = Neighbours(
    offsets,
    columns,
    source,
    ...scales,
    ...sizes,
    relationsInChunk,
    ...strides,
    ...dropped,
  );
  cuda.launch(
    'graph.sumNeighbours',
    Math.ceil((Math.ceil(relations / relationsInChunk) * rows) / WARPS),
    given,
    sums,
  );
}

/** Calls `work` with a dense input [S, F] as each relation sees it after dropout. */
function withDropped(
  cuda: CudaBackend,
  input: tf.TensorInfo,
  { group, dropout }: Convolving,
  work: (input: Matrix) => void,
): void {
  if (dropout.rate === 0) return work({ at: input });
  const [R, size] = [group.relations, input.shape[0] * input.shape[1]];
  withScratch(cuda, [[R, size]], (dropped) => {
    launchEach(
      cuda,
      'elementwise.dropout',
      R * size,
      input,
      size,
      Dropout(dropout.rate, dropout.seed),
      dropped,
    );
    work({ at: dropped, batchStride: size });
  });
}

/** Sums messages [R, S, D] over each target's edges, in chunks of relations so that few targets still fill a card. */
function gather(
  cuda: CudaBackend,
  job: Convolving,
  source: tf.TensorInfo,
  output: tf.TensorInfo,
  dropout?: SparseProduct['dropout'],
): void {
  const [{ group, targets: T }, [R, S, D]] = [job, source.shape];
  const relationsInChunk = Math.ceil(R / Math.ceil(ENOUGH_WARPS / T));
  const chunks = Math.ceil(R / relationsInChunk);
  const scales = { rowScales: group.targetScales, entryScales: group.sourceScales };
  const product = {
    sizes: [R, T, S, D],
    pattern: group.byTarget,
    source,
    ...scales,
    dropout,
    relationsInChunk,
  } as const;
  if (chunks === 1) return sumNeighbours(cuda, product, output);
  withScratch(cuda, [[chunks, T, D]], (byChunk) => {
    sumNeighbours(cuda, product, byChunk);
    sumAxis(cuda, [1, chunks, T * D], byChunk, output);
  });
}

export const graphKernels = [
  kernel(GraphConvolution, {
    forward(cuda, { weights, input, output }, job) {
      const [[R, F, D], { sources: S, features, dropout }] = [weights.shape, job];
      if (!input && !features) return gather(cuda, job, weights, output, { ...dropout, steps: [S, 0, 1] });
      withScratch(cuda, [[R, S, D]], (messages) => {
        if (input) {
          const b = { at: weights, batchStride: F * D };
          withDropped(cuda, input, job, (a) =>
            multiply(cuda, { sizes: [S, D, F], batches: R, a, b, c: messages }),
          );
        } else if (features) {
          const dropped = { ...dropout, steps: [S * F, F, 1] };
          sumNeighbours(
            cuda,
            { sizes: [R, S, F, D], pattern: features.byNode, source: weights, dropout: dropped },
            messages,
          );
        }
        gather(cuda, job, messages, output);
      });
    },

    backward(cuda, { weights, input }, job, { outputGradient, gradients }) {
      const [[R, F, D], { group, targets: T, sources: S, features, dropout }] = [weights.shape, job];
      const scales = { rowScales: group.sourceScales, entryScales: group.targetScales };
      const back = {
        sizes: [R, S, T, D],
        pattern: group.bySource,
        source: outputGradient,
        ...scales,
      } as const;
      if (!input && !features)
        return sumNeighbours(cuda, { ...back, dropout: { ...dropout, steps: [S, 1, 0] } }, gradients.weights);
      withScratch(cuda, [[R, S, D]], (messages) => {
        sumNeighbours(cuda, back, messages);
        if (features) {
          const dropped = { ...dropout, steps: [S * F, 1, F] };
          const product = {
            sizes: [R, F, S, D],
            pattern: features.byFeature,
            source: messages,
            dropout: dropped,
          } as const;
          sumNeighbours(cuda, product, gradients.weights);
        } else if (input) {
          const each = { at: messages, batchStride: S * D };
          withDropped(cuda, input, job, (a) =>
            multiply(cuda, {
              sizes: [F, D, S],
              batches: R,
              a: { ...a, transposed: true },
              b: each,
              c: gradients.weights,
            }),
          );
          withScratch(cuda, [[R, S, F]], (terms) => {
            const b = { at: weights, transposed: true, batchStride: F * D };
            multiply(cuda, { sizes: [S, F, D], batches: R, a: each, b, c: terms });
            sumAxis(cuda, [1, R, S * F], terms, gradients.input, dropout);
          });
        }
      });
    },
  }),
];
