import { Accuracy, CrossEntropy } from '../../../ops/cross-entropy.js';
import { FrozenHeadLoss } from '../../../ops/frozen.js';
import { HeadLoss } from '../../../ops/head-loss.js';
import { LinkLoss } from '../../../ops/link-loss.js';
import { MeanSquaredError } from '../../../ops/mean-squared-error.js';
import { isBf16 } from '../../../precision.js';
import { withScratch } from '../../backend.js';
import { kernel } from '../backend.js';

/** The head's logits exist for at most this many rows at once, and at most 64 MB of them. */
const [MOST_SLICE_ROWS, MOST_SLICE_LOGITS] = [512, 2 ** 24];

const sliceOf = (rows: number, classes: number): number =>
  Math.max(1, Math.min(rows, MOST_SLICE_ROWS, Math.floor(MOST_SLICE_LOGITS / classes)));

export const lossKernels = [
  kernel(CrossEntropy, {
    forward: (cpu, { logits, logSums, output }, { labels, kept }) =>
      cpu.setScalar(output, cpu.call('crossEntropy', ...logits.shape, logits, labels, logSums) / kept),

    backward(cpu, { logits, logSums }, { labels, kept }, { outputGradient, gradients }) {
      const scale = cpu.peek(outputGradient)[0] / kept;
      cpu.call('crossEntropyBackward', ...logits.shape, logits, labels, logSums, scale, gradients.logits);
    },
  }),

  kernel(Accuracy, {
    forward: (cpu, { logits, output }, { labels, kept }) =>
      cpu.setScalar(output, cpu.call('countCorrect', ...logits.shape, logits, labels) / kept),
  }),

  kernel(HeadLoss, {
    forward(cpu, { input, weight, inputGradient, weightGradient, output }, { labels, kept }) {
      const [rows, [classes, width]] = [labels.length, weight.shape];
      const slice = sliceOf(rows, classes);
      const given = [rows, width, classes, slice, labels, input, weight];
      const total = withScratch(cpu, [[slice, classes]], (logits) =>
        cpu.call('headLoss', ...given, logits, 1 / kept, inputGradient, weightGradient, isBf16()),
      );
      cpu.setScalar(output, total / kept);
    },
  }),

  kernel(FrozenHeadLoss, {
    accepts: (_cpu, _inputs, { weight }) => weight.isPacked,

    forward(
      cpu,
      { input, down, inputGradient, downGradient, output },
      { weight, up, scored: { labels, kept } },
    ) {
      const [rows, [classes, width], rank] = [labels.length, weight.shape, down?.shape[0] ?? 0];
      const slice = sliceOf(rows, classes);
      const given = [rows, width, classes, slice, labels, input, weight.stored];
      const total = withScratch(
        cpu,
        [
          [slice, classes],
          [slice, rank],
        ],
        (logits, low) =>
          cpu.call(
            'frozenHeadLoss',
            ...given,
            logits,
            1 / kept,
            inputGradient,
            isBf16(),
            rank,
            down,
            up,
            low,
            downGradient,
          ),
      );
      cpu.setScalar(output, total / kept);
    },
  }),

  kernel(MeanSquaredError, {
    forward(cpu, { input, error, output }, { targets }) {
      cpu.call('addScaled', targets.length, input, targets, -1, error);
      cpu.setScalar(output, cpu.call('sumOfSquares', targets.length, error) / targets.length);
    },
  }),

  kernel(LinkLoss, {
    forward(cpu, { scores, slopes, output }, { margin }) {
      const [count] = scores.shape;
      const edges = count / 2;
      const mean =
        margin === undefined
          ? cpu.call('logisticLinkLoss', edges, scores, 1 / count, slopes) / count
          : cpu.call('hingeLinkLoss', edges, scores, margin, 1 / edges, slopes) / edges;
      cpu.setScalar(output, mean);
    },
  }),
];
