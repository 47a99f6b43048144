import { Accuracy, CrossEntropy, type Labelled } from '../../../ops/cross-entropy.js';
import { HeadLoss } from '../../../ops/head-loss.js';
import { LinkLoss } from '../../../ops/link-loss.js';
import { MeanSquaredError } from '../../../ops/mean-squared-error.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { clamp, launchRows, launchTotal, rowGrid, THREADS } from '../grid.js';
import { type Pointer, struct } from '../parameters.js';
import { multiply, weightGradient } from '../product.js';
import { backThroughWeight, throughWeight } from './dense.js';

/** The head's logits exist for at most 256 MB at once, and for no more rows than it takes to fill a card. */
const [MOST_SLICE_LOGITS, MOST_SLICE_ROWS, TILE_ROWS] = [2 ** 26, 8192, 128];

const Scores = struct('pp pp f i');

/** Writes those of the outputs that are given. They are described in cuda/losses.cu. */
export function scoreLogits(
  cuda: CudaBackend,
  logits: Pointer,
  classes: number,
  { labels, kept }: Labelled,
  outputs: Partial<Record<'loss' | 'accuracy' | 'logSums' | 'slopes', Pointer>>,
  accumulates = false,
): void {
  const { lanes, blocks } = rowGrid([labels.length, classes]);
  const scores = Scores(
    outputs.loss,
    outputs.accuracy,
    outputs.logSums,
    outputs.slopes,
    1 / kept,
    accumulates,
  );
  launchTotal(cuda, 'losses.crossEntropy', blocks, lanes, labels.length, classes, logits, labels, scores);
}

export const lossKernels = [
  kernel(CrossEntropy, {
    forward: (cuda, { logits, logSums, output }, labelled) =>
      scoreLogits(cuda, logits, logits.shape[1], labelled, { loss: output, logSums }),

    backward(cuda, { logits, logSums }, { labels, kept }, { outputGradient, gradients }) {
      const given = [logits, labels, logSums, outputGradient, 1 / kept];
      launchRows(cuda, 'losses.crossEntropyGradient', logits.shape, ...given, gradients.logits);
    },
  }),

  kernel(Accuracy, {
    forward: (cuda, { logits, output }, labelled) =>
      scoreLogits(cuda, logits, logits.shape[1], labelled, { accuracy: output }),
  }),

  kernel(HeadLoss, {
    forward(cuda, { input, weight, inputGradient, weightGradient: forWeight, output }, { labels, kept }) {
      const [classes, width] = weight.shape;
      const slice = clamp(
        TILE_ROWS * Math.floor(MOST_SLICE_LOGITS / classes / TILE_ROWS),
        TILE_ROWS,
        MOST_SLICE_ROWS,
      );
      withScratch(cuda, [[Math.min(slice, labels.length), classes]], (logits) => {
        for (let first = 0; first < labels.length; first += slice) {
          const own = { labels: labels.subarray(first, first + slice), kept };
          const [rows, states, accumulates] = [
            own.labels.length,
            cuda.address(input, first * width),
            first > 0,
          ];
          cuda.unvarying(() => multiply(cuda, throughWeight(rows, states, weight, logits)));
          scoreLogits(
            cuda,
            logits,
            classes,
            own,
            { loss: output, slopes: inputGradient && logits },
            accumulates,
          );
          if (!inputGradient) continue;
          cuda.unvarying(() => {
            multiply(
              cuda,
              backThroughWeight(rows, logits, weight, cuda.address(inputGradient, first * width)),
            );
            if (!forWeight) return;
            const product = weightGradient([rows, classes, width], { at: logits }, { at: states }, [
              forWeight,
            ]);
            multiply(cuda, { ...product, accumulates });
          });
        }
      });
    },
  }),

  kernel(MeanSquaredError, {
    forward(cuda, { input, error, output }, { targets }) {
      const count = targets.length;
      launchTotal(
        cuda,
        'losses.meanSquaredError',
        Math.ceil(count / THREADS),
        count,
        input,
        targets,
        error,
        output,
      );
    },
  }),

  kernel(LinkLoss, {
    forward(cuda, { scores, slopes, output }, { margin }) {
      const [edges, isHinge] = [sizeOf(scores) / 2, margin !== undefined];
      launchTotal(
        cuda,
        'losses.linkLoss',
        Math.ceil(edges / THREADS),
        edges,
        scores,
        isHinge,
        margin ?? 0,
        slopes,
        output,
      );
    },
  }),
];
