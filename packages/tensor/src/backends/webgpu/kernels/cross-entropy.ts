// A workgroup takes a row of logits. A row with a negative label is left out.
import { Accuracy, CrossEntropy } from '../../../ops/cross-entropy.js';
import { HeadLoss } from '../../../ops/head-loss.js';
import { withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { OVER_LANES } from '../shader.js';
import { multiply } from './product.js';
import { meanOf } from './sums.js';

/** The head's logits exist for at most this many values at once: 128 MB, which every GPU can bind. */
const MOST_SLICE_LOGITS = 2 ** 25;

/** Defines `start`, `label`, `top` and `total` for the row `group`, whose label is at `p.first + group`. */
const SOFTMAX = `
  let start = group * p.classes;
  let label = labels[p.first + group];
  var largest = -3.4e38;
  for (var i = lane; i < p.classes; i += THREADS) { largest = max(largest, logits[start + i]); }
  let top = largestOverLanes(lane, largest);
  var own = 0.0;
  for (var i = lane; i < p.classes; i += THREADS) { own += exp(logits[start + i] - top); }
  let total = sumOverLanes(lane, own);
  // By the lane that may overwrite the label's logit next.
  if (lane == max(label, 0) % THREADS) {
    losses[p.first + group] = select(0.0, log(total) + (top - logits[start + max(label, 0)]), label >= 0);
  }`;

export const crossEntropyKernels = [
  kernel(CrossEntropy, {
    forward(backend, { logits, logSums, output }, { labels, kept }) {
      const [rows, classes] = logits.shape;
      withScratch(backend, [[rows]], (losses) => {
        const body = `${SOFTMAX} if (lane == 0) { logSums[group] = top + log(total); }`;
        backend.forGroups(rows, {
          read: { logits, labels },
          write: { losses, logSums },
          ints: { classes, first: 0 },
          declarations: OVER_LANES,
          body,
        });
        meanOf(backend, losses, kept, output);
      });
    },

    backward(backend, { logits, logSums }, { labels, kept }, { outputGradient, gradients }) {
      const [rows, classes] = logits.shape;
      backend.forEach(rows * classes, {
        read: { logits, logSums, outputGradient, labels },
        write: { gradient: gradients.logits },
        ints: { classes },
        floats: { share: 1 / (kept || 1) },
        body: `
        let row = index / p.classes;
        let slope = exp(logits[index] - logSums[row]) - f32(index % p.classes == labels[row]);
        gradient[index] = select(0.0, slope * outputGradient[0] * p.share, labels[row] >= 0);`,
      });
    },
  }),

  kernel(Accuracy, {
    forward: (backend, { logits, output }, { labels, kept }) =>
      withScratch(backend, [[labels.length]], (correct) => {
        backend.forEach(labels.length, {
          read: { logits, labels },
          write: { correct },
          ints: { classes: logits.shape[1] },
          body: `
          let start = index * p.classes;
          var best = 0;
          for (var i = 1; i < p.classes; i++) { if (logits[start + i] > logits[start + best]) { best = i; } }
          correct[index] = f32(best == labels[index]);`,
        });
        meanOf(backend, correct, kept, output);
      }),
  }),

  kernel(HeadLoss, {
    forward(backend, { input, weight, inputGradient, weightGradient, output }, { labels, kept }) {
      const [[rows, width], [classes]] = [input.shape, weight.shape];
      const slice = Math.max(1, Math.min(rows, Math.floor(MOST_SLICE_LOGITS / classes)));
      const toSlopes = `
      for (var i = lane; i < p.classes; i += THREADS) {
        logits[start + i] = select(0.0, (exp(logits[start + i] - top) / total - f32(i == label)) * p.share, label >= 0);
      }`;
      withScratch(backend, [[slice, classes], [rows]], (logits, losses) => {
        for (let first = 0; first < rows; first += slice) {
          const [count, offset] = [Math.min(slice, rows - first), first * width];
          multiply(backend, {
            sizes: [count, classes, width],
            a: { tensor: input, offset },
            b: { tensor: weight, transposed: true },
            c: logits,
          });
          backend.forGroups(count, {
            read: { labels },
            write: { logits, losses },
            ints: { classes, first },
            floats: { share: 1 / (kept || 1) },
            declarations: OVER_LANES,
            body: inputGradient ? SOFTMAX + toSlopes : SOFTMAX,
          });
          if (!inputGradient) continue;
          multiply(backend, {
            sizes: [count, width, classes],
            a: { tensor: logits },
            b: { tensor: weight },
            c: inputGradient,
            cOffset: offset,
          });
          if (!weightGradient) continue;
          multiply(backend, {
            sizes: [classes, width, count],
            a: { tensor: logits, transposed: true },
            b: { tensor: input, offset },
            c: weightGradient,
            accumulate: first > 0,
          });
        }
        meanOf(backend, losses, kept, output);
      });
    },
  }),
];
