import type * as tf from '@tensorflow/tfjs';
import { Attention, type AttentionLayout } from '../../../ops/attention.js';
import { CachedAttention } from '../../../ops/cached-attention.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { Dropout, THREADS } from '../grid.js';
import type { Argument } from '../launcher.js';
import { inBf16 } from '../modules.js';
import { struct, type Struct } from '../parameters.js';

/** The head widths that there are kernels for. A narrower head is padded to the next. */
const WIDTHS = [8, 16, 32, 48, 64, 128];
/** Tensor cores take 16 steps of depth at once. */
const LEAST_BF16_WIDTH = 16;
const OWN_ROWS = 64;

const Operands = struct('ppp pp iiiiii ii s');
const Gradients = struct('pp ppp');
const Rounded = struct('ppp pp iii');

type Tensors = Record<'query' | 'key' | 'value' | 'output' | 'logSums', tf.TensorInfo>;

const paddedWidth = (h: number): number | undefined => WIDTHS.find((width) => width >= h);

const widthFor = ({ sizes }: AttentionLayout): number | undefined => paddedWidth(sizes[5]);

const operandsOf = (
  { query, key, value, output, logSums }: Tensors,
  { sizes, window, rate, seed }: AttentionLayout,
  areKeysTurned = false,
): Struct =>
  Operands(query, key, value, output, logSums, ...sizes, window, areKeysTurned, Dropout(rate, seed));

/** What every kernel of cuda/attention.cu and cuda/bf16-attention.cu takes first. */
const argumentsOf = (tensors: Tensors, layout: AttentionLayout): Argument[] => [
  operandsOf(tensors, layout),
  layout.documents?.positions,
];

const queryBlocks = ({ sizes: [B, Q, , H] }: AttentionLayout): number => B * H * Math.ceil(Q / OWN_ROWS);

const keyBlocks = ({ sizes: [B, , T, , K] }: AttentionLayout): number => B * K * Math.ceil(T / OWN_ROWS);

/** Calls `work` with the operands as `Rounded` in cuda/bf16-attention.cu has them, and the width of their heads. */
function withRounded(
  cuda: CudaBackend,
  tensors: Tensors,
  layout: AttentionLayout,
  outputGradient: tf.TensorInfo | undefined,
  work: (rounded: Struct, width: number) => void,
): void {
  const [[, Q, T], width] = [layout.sizes, Math.max(LEAST_BF16_WIDTH, widthFor(layout) as number)];
  const [queries, keys] = [queryBlocks(layout), keyBlocks(layout)].map((blocks) => [
    blocks * OWN_ROWS,
    width / 2,
  ]);
  const shapes = [queries, keys, keys, ...(outputGradient ? [queries, [queries[0], 2]] : [])];
  withScratch(cuda, shapes, (query, key, value, gradient, sums) => {
    const padded = [Q, T].map((rows) => OWN_ROWS * Math.ceil(rows / OWN_ROWS));
    const rounded = Rounded(query, key, value, gradient, sums, width, ...padded);
    const given = [...argumentsOf(tensors, layout), cuda.constant(layout.turns), rounded, outputGradient];
    cuda.launch('bf16-attention.roundHeads', queryBlocks(layout) + keyBlocks(layout), ...given);
    work(rounded, width);
  });
}

export const attentionKernels = [
  kernel(Attention, {
    accepts: (_, __, layout) => widthFor(layout) !== undefined,

    forward(cuda, tensors, layout) {
      const [attention, blocks] = [argumentsOf(tensors, layout), queryBlocks(layout)];
      if (!cuda.usesBf16)
        return cuda.launch(
          `attention.attention${widthFor(layout)}`,
          blocks,
          ...attention,
          cuda.constant(layout.turns),
        );
      withRounded(cuda, tensors, layout, undefined, (rounded, width) =>
        cuda.launch(inBf16(`attention.attention${width}`), blocks, ...attention, rounded),
      );
    },

    backward(cuda, tensors, layout, { outputGradient, gradients: { query, key, value } }) {
      const given = [...argumentsOf(tensors, layout), cuda.constant(layout.turns)];
      const [forQueries, forKeys] = ['attention.attentionQueryGradient', 'attention.attentionKeyGradients'];
      if (cuda.usesBf16) {
        return withRounded(cuda, tensors, layout, outputGradient, (rounded, width) => {
          cuda.launch(inBf16(forQueries + width), queryBlocks(layout), ...given, rounded, query);
          cuda.launch(inBf16(forKeys + width), keyBlocks(layout), ...given, rounded, key, value);
        });
      }
      withScratch(cuda, [tensors.logSums.shape], (expected) => {
        const [gradients, width] = [Gradients(outputGradient, expected, query, key, value), widthFor(layout)];
        cuda.launch(forQueries + width, queryBlocks(layout), ...given, gradients);
        cuda.launch(forKeys + width, keyBlocks(layout), ...given, gradients);
      });
    },
  }),

  kernel(CachedAttention, {
    accepts: (_, { query }, { heads }) => paddedWidth(query.shape[1] / heads) !== undefined,

    forward(cuda, tensors, { keys, values, layout }) {
      const [[, Q, , H], turns] = [layout.sizes, cuda.constant(layout.turns)];
      const pairBlocks = Math.ceil(sizeOf(tensors.key) / 2 / THREADS);
      cuda.launch('cached-attention.append', pairBlocks, operandsOf(tensors, layout), turns, keys, values);
      const operands = operandsOf({ ...tensors, key: keys, value: values }, layout, true);
      if (Q === 1) cuda.launch('cached-attention.attendWithOneQuery', H, operands, turns);
      else
        cuda.launch(
          `attention.attention${widthFor(layout)}`,
          queryBlocks(layout),
          operands,
          undefined,
          turns,
        );
    },
  }),
];
