import type * as tf from '@tensorflow/tfjs';
import { Attention, type AttentionLayout } from '../../../ops/attention.js';
import { withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { Dropout } from '../grid.js';
import { struct, type Struct } from '../parameters.js';

/** The head widths that there are kernels for. A narrower head is padded to the next. */
const WIDTHS = [8, 16, 32, 48, 64, 128];
const OWN_ROWS = 64;

const AttentionStruct = struct('ppp pp iiiiii s');
const Gradients = struct('pp ppp');

type Tensors = Record<'query' | 'key' | 'value' | 'output' | 'logSums', tf.TensorInfo>;

const widthFor = ({ sizes }: AttentionLayout): number | undefined =>
  WIDTHS.find((width) => width >= sizes[5]);

const structOf = (
  { query, key, value, output, logSums }: Tensors,
  { sizes, rate, seed }: AttentionLayout,
): Struct => AttentionStruct(query, key, value, output, logSums, ...sizes, Dropout(rate, seed));

const queryBlocks = ({ sizes: [B, Q, , H] }: AttentionLayout): number => B * H * Math.ceil(Q / OWN_ROWS);

export const attentionKernels = [
  kernel(Attention, {
    accepts: (_, __, layout) => widthFor(layout) !== undefined,

    forward(cuda, tensors, layout) {
      const given = [structOf(tensors, layout), cuda.constant(layout.turns)];
      cuda.launch(`attention.attention${widthFor(layout)}`, queryBlocks(layout), ...given);
    },

    backward(cuda, tensors, layout, { outputGradient, gradients: { query, key, value } }) {
      const [[B, , T, , K], width] = [layout.sizes, widthFor(layout)];
      withScratch(cuda, [tensors.logSums.shape], (expected) => {
        const gradients = Gradients(outputGradient, expected, query, key, value);
        const given = [structOf(tensors, layout), cuda.constant(layout.turns), gradients];
        cuda.launch(`attention.attentionQueryGradient${width}`, queryBlocks(layout), ...given);
        cuda.launch(`attention.attentionKeyGradients${width}`, B * K * Math.ceil(T / OWN_ROWS), ...given);
      });
    },
  }),
];
