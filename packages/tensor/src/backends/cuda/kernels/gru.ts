// N rows, I input width, H hidden width, L layers; F hidden units and C classes in the classifier's head.
import type * as tf from '@tensorflow/tfjs';
import { GruClassifier } from '../../../ops/gru-classifier.js';
import { Gru, gruSizes, layersOf } from '../../../ops/gru.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { launchEach, MULTIPROCESSORS, THREADS } from '../grid.js';
import { type Pointer, struct } from '../parameters.js';
import { multiply, multiplyTogether, type Product, weightGradient } from '../product.js';
import { backThroughWeight, throughWeight } from './dense.js';
import { scoreLogits } from './losses.js';

type Tensors = readonly tf.TensorInfo[];

interface Pass {
  readonly input: tf.TensorInfo;
  readonly weights: Tensors;
  readonly offsets: Int32Array;
  /** [N, L * H] */
  readonly states: tf.TensorInfo;
  /** [L, N, 5H] */
  readonly gates: tf.TensorInfo;
}

const GruStruct = struct('p iiiii ii');
const [Layer, LAYER_BYTES] = [struct('pppp'), 32];
/** Each block loads the weights once, so more than a card runs at a time would only load them again. */
const MOST_BLOCKS = 3 * MULTIPROCESSORS;
const LEAST_BAND_ROWS = 4;

/** The floats of shared memory for each of three vectors, and for a matrix or as many of its rows as fit. */
function sharedFor(cuda: CudaBackend, weights: Tensors): { span: number; capacity: number; fits: boolean } {
  const { inputWidth, hidden } = gruSizes(weights);
  const [span, stride] = [Math.max(3 * hidden, inputWidth, THREADS), Math.max(hidden, inputWidth) | 1];
  const room = cuda.card.sharedBytes / 4 - 3 * span;
  const fits = hidden > 0 && inputWidth > 0 && room >= LEAST_BAND_ROWS * stride;
  return { span, capacity: Math.min(room, 3 * hidden * stride), fits };
}

function launchGru(
  cuda: CudaBackend,
  name: string,
  { weights, offsets, gates }: Pass,
  ...rest: Pointer[]
): void {
  const [{ layers, inputWidth, hidden }, { span, capacity }] = [gruSizes(weights), sharedFor(cuda, weights)];
  const sequences = offsets.length - 1;
  const gru = GruStruct(gates, offsets[sequences], sequences, inputWidth, hidden, layers, span, capacity);
  const rows = layersOf(weights).map((own) =>
    Layer(own.inputWeight, own.hiddenWeight, own.inputBias, own.hiddenBias),
  );
  const args = [gru, cuda.launcher.table(rows, LAYER_BYTES), offsets, ...rest];
  cuda.launcher.launch(name, Math.min(sequences, MOST_BLOCKS), args, 4 * (3 * span + capacity));
}

function gatesShape(weights: Tensors, rows: number): number[] {
  const { layers, hidden } = gruSizes(weights);
  return [layers, rows, 5 * hidden];
}

/** `others` are products from `weightGradient`, which share the last launch. */
function backward(
  cuda: CudaBackend,
  pass: Pass,
  statesGradient: tf.TensorInfo,
  gradients: { weights: Tensors; input?: tf.TensorInfo },
  others: Product[] = [],
): void {
  const { input, states, gates } = pass;
  const [[N], { layers: L, inputWidth: I, hidden: H }] = [input.shape, gruSizes(pass.weights)];
  withScratch(
    cuda,
    [
      [N, H],
      [L, N, 6 * H],
    ],
    (fromAbove, sums) => {
      launchGru(cuda, 'gru.gruBackward', pass, statesGradient, fromAbove, sums, gradients.input);
      const products = layersOf(gradients.weights).flatMap((own, layer) => {
        const [inputSide, hiddenSide] = [0, 3 * H].map((at) => ({
          at: cuda.address(sums, layer * N * 6 * H + at),
          stride: 6 * H,
        }));
        const below =
          layer === 0 ? { at: input } : { at: cuda.address(states, (layer - 1) * H), stride: L * H };
        const before = { at: cuda.address(gates, layer * N * 5 * H + 4 * H), stride: 5 * H };
        return [
          weightGradient([N, 3 * H, layer === 0 ? I : H], inputSide, below, [own.inputWeight, own.inputBias]),
          weightGradient([N, 3 * H, H], hiddenSide, before, [own.hiddenWeight, own.hiddenBias]),
        ];
      });
      multiplyTogether(cuda, [...products, ...others]);
    },
  );
}

export const gruKernels = [
  kernel(Gru, {
    accepts: (cuda, { weights }) => sharedFor(cuda, weights).fits,

    forward(cuda, { input, weights, output: states }, { offsets }, { keep }) {
      const gates = keep(gatesShape(weights, input.shape[0]));
      launchGru(cuda, 'gru.gruForward', { input, weights, offsets, states, gates }, input, states);
    },

    backward(
      cuda,
      { input, weights, output: states },
      { offsets },
      { kept: [gates], outputGradient, gradients, needs },
    ) {
      const wanted = { weights: gradients.weights, input: needs('input') ? gradients.input : undefined };
      backward(cuda, { input, weights, offsets, states, gates }, outputGradient, wanted);
    },
  }),

  // Four launches forward and four back, whatever the sequences' lengths.
  kernel(GruClassifier, {
    accepts: (cuda, { weights }) => sharedFor(cuda, weights).fits,

    forward(cuda, { weights, head, output, accuracy }, batch, { keep, isRecording }) {
      cuda.track?.recording.abandon('has launches that follow the lengths in its batch');
      const [hiddenWeight, hiddenBias, outputWeight, outputBias] = head;
      const [N, [F, width], [C]] = [batch.labels.length, hiddenWeight.shape, outputWeight.shape];
      const shapes = [[N, gruSizes(weights).inputWidth], gatesShape(weights, N), [N, width], [N, F], [N, C]];
      const [input, gates, states, units, logits] = shapes.map(keep);
      cuda.transfers.upload(cuda.address(input), batch.values);
      launchGru(
        cuda,
        'gru.gruForward',
        { input, weights, offsets: batch.offsets, states, gates },
        input,
        states,
      );
      multiply(cuda, { ...throughWeight(N, states, hiddenWeight, units), bias: hiddenBias, slope: 0 });
      multiply(cuda, { ...throughWeight(N, units, outputWeight, logits), bias: outputBias });
      scoreLogits(cuda, logits, C, batch, {
        loss: output,
        accuracy,
        slopes: isRecording ? logits : undefined,
      });
    },

    backward(
      cuda,
      { weights, head: [hiddenWeight, , outputWeight] },
      { offsets },
      { kept, outputGradient, gradients },
    ) {
      const [input, gates, states, units, slopes] = kept;
      const [N] = input.shape;
      withScratch(cuda, [slopes.shape, units.shape, states.shape], (scaled, forUnits, forStates) => {
        const forLogits = cuda.peek(outputGradient)?.[0] === 1 ? slopes : scaled;
        if (forLogits === scaled)
          launchEach(
            cuda,
            'elementwise.addScaled',
            sizeOf(slopes),
            undefined,
            slopes,
            1,
            outputGradient,
            scaled,
          );
        multiply(cuda, { ...backThroughWeight(N, forLogits, outputWeight, forUnits), gate: units, slope: 0 });
        multiply(cuda, backThroughWeight(N, forUnits, hiddenWeight, forStates));
        backward(cuda, { input, weights, offsets, states, gates }, forStates, gradients, [
          weightGradient(
            [N, ...hiddenWeight.shape],
            { at: forUnits },
            { at: states },
            gradients.head.slice(0, 2),
          ),
          weightGradient(
            [N, ...outputWeight.shape],
            { at: forLogits },
            { at: units },
            gradients.head.slice(2),
          ),
        ]);
      });
    },
  }),
];
