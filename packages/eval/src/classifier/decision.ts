// Which class to name, given calibrated probabilities. The likeliest is nearly never a rare one, so where classes are
// uneven each gets an offset to its logit. Of two classes, that is a threshold on the rarer one's probability.
import { sum } from '@millrace/core/internal';
import { firstLargest } from '../largest.js';
import { summarise } from './predict.js';
import { positiveClass } from './ranking.js';

/** Classes are uneven if the commonest has more than this many times the rows of the rarest. */
const UNEVEN = 4;
/** The class weights tried are the training shares to the power of minus these. */
const POWERS = [0, 0.25, 0.5, 0.75, 1];

const logOdds = (probability: number): number => Math.log(probability / (1 - probability));

/** For two classes. */
export function offsetsFor(threshold: number, counts: readonly number[]): Float32Array {
  return Float32Array.from(counts, (_, label) => (label === positiveClass(counts) ? -logOdds(threshold) : 0));
}

export function thresholdOf(offsets: Float32Array, counts: readonly number[]): number {
  const positive = positiveClass(counts);
  return 1 / (1 + Math.exp(offsets[positive] - offsets[1 - positive]));
}

/**
 * How far each row belongs to each class, [rows, classes]: half by its label, and half by its probabilities. A rare
 * class has few validation rows, and a choice by their labels alone would follow chance.
 */
function softLabels(logits: Float32Array, labels: Int32Array, classes: number): Float64Array {
  const soft = new Float64Array(logits.length);
  labels.forEach((label, row) => {
    const own = logits.subarray(row * classes, (row + 1) * classes);
    const { logSum } = summarise(own);
    own.forEach(
      (logit, i) => (soft[row * classes + i] = (Math.exp(logit - logSum) + Number(i === label)) / 2),
    );
  });
  return soft;
}

/** The cut between two rows' scores that gives the positive class its highest F1. */
function bestCut(logits: Float32Array, soft: Float64Array, positive: number): Float32Array {
  const rows = Array.from({ length: logits.length / 2 }, (_, row) => ({
    margin: logits[2 * row + positive] - logits[2 * row + 1 - positive],
    share: soft[2 * row + positive],
  })).sort((a, b) => b.margin - a.margin);
  const total = sum(rows.map(({ share }) => share));
  let [found, best, cut] = [0, 0, 0];
  for (let flagged = 1; flagged < rows.length; flagged++) {
    const [last, next] = [rows[flagged - 1], rows[flagged]];
    found += last.share;
    const f1 = (2 * found) / (flagged + total);
    if (f1 > best && last.margin > next.margin) [best, cut] = [f1, (last.margin + next.margin) / 2];
  }
  // By calibrated probabilities, the best threshold for F1 is never above a half.
  return Float32Array.of(0, 0).with(positive, Math.max(0, -cut));
}

function macroF1(logits: Float32Array, soft: Float64Array, offsets: Float32Array): number {
  const classes = offsets.length;
  const [right, rowsAndNamed] = [new Float64Array(classes), new Float64Array(classes)];
  for (let at = 0; at < logits.length; at += classes) {
    const named = firstLargest(offsets.map((offset, i) => offset + logits[at + i]));
    right[named] += soft[at + named];
    rowsAndNamed[named]++;
    for (let i = 0; i < classes; i++) rowsAndNamed[i] += soft[at + i];
  }
  return sum(right.map((count, i) => (2 * count) / rowsAndNamed[i] || 0)) / classes;
}

/** From validation rows' logits, [rows, classes]. `counts` are each class's training rows. */
export function chooseOffsets(
  logits: Float32Array,
  labels: Int32Array,
  counts: readonly number[],
): Float32Array {
  const most = Math.max(...counts);
  if (counts.every((count) => count === 0 || UNEVEN * count >= most)) return new Float32Array(counts.length);
  const soft = softLabels(logits, labels, counts.length);
  if (counts.length === 2) return bestCut(logits, soft, positiveClass(counts));
  const tried = POWERS.map((power) =>
    Float32Array.from(counts, (count) => count && power * Math.log(most / count)),
  );
  return tried[firstLargest(tried.map((offsets) => macroF1(logits, soft, offsets)))];
}
