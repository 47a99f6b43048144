import type * as tf from '@tensorflow/tfjs';
import { Attention, type AttentionLayout } from '../../../ops/attention.js';
import { withScratch } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { Dropout } from '../grid.js';
import { inBf16 } from '../modules.js';
import { struct, type Struct } from '../parameters.js';

/** The head widths that there are kernels for. A narrower head is padded to the next. */
const WIDTHS = [8, 16, 32, 48, 64, 128];
/** Tensor cores take 16 steps of depth at once. */
const LEAST_BF16_WIDTH = 16;
const OWN_ROWS = 64;

const AttentionStruct = struct('ppp pp iiiiii s');
const Gradients = struct('pp ppp');
const Rounded = struct('ppp pp iii');

type Tensors = Record<'query' | 'key' | 'value' | 'output' | 'logSums', tf.TensorInfo>;

const widthFor = ({ sizes }: AttentionLayout): number | undefined =>
  WIDTHS.find((width) => width >= sizes[5]);

const structOf = (
  { query, key, value, output, logSums }: Tensors,
  { sizes, rate, seed }: AttentionLayout,
): Struct => AttentionStruct(query, key, value, output, logSums, ...sizes, Dropout(rate, seed));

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
    const given = [structOf(tensors, layout), cuda.constant(layout.turns), rounded, outputGradient];
    cuda.launch('bf16-attention.roundHeads', queryBlocks(layout) + keyBlocks(layout), ...given);
    work(rounded, width);
  });
}

export const attentionKernels = [
  kernel(Attention, {
    accepts: (_, __, layout) =>
      widthFor(layout) !== undefined && !layout.documents && layout.window === layout.sizes[2],

    forward(cuda, tensors, layout) {
      const [attention, blocks] = [structOf(tensors, layout), queryBlocks(layout)];
      if (!cuda.usesBf16)
        return cuda.launch(
          `attention.attention${widthFor(layout)}`,
          blocks,
          attention,
          cuda.constant(layout.turns),
        );
      withRounded(cuda, tensors, layout, undefined, (rounded, width) =>
        cuda.launch(inBf16(`attention.attention${width}`), blocks, attention, rounded),
      );
    },

    backward(cuda, tensors, layout, { outputGradient, gradients: { query, key, value } }) {
      const given = [structOf(tensors, layout), cuda.constant(layout.turns)];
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
];
