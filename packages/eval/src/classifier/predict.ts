// From logits to classes and probabilities.
import { encoderOf, type Example } from '@millrace/features';
import type { Classifier } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import { firstLargest } from '../largest.js';

export interface ClassPrediction {
  /** An index into the encoding's classes. */
  readonly label: number;
  readonly probabilities: number[];
}

/** The first of the largest logits, with any `offsets` added, and the logarithm of the softmax's denominator. */
export function summarise(logits: Float32Array, offsets?: Float32Array): { label: number; logSum: number } {
  const label = firstLargest(logits);
  const total = logits.reduce((sum, logit) => sum + Math.exp(logit - logits[label]), 0);
  const named = offsets ? firstLargest(logits.map((logit, i) => logit + offsets[i])) : label;
  return { label: named, logSum: logits[label] + Math.log(total) };
}

/** A function that classifies raw examples, all in one batch. `encoding` may differ from the model's in its dates' order. */
export function classPredictor(
  model: Classifier,
  encoding = model.encoding,
): (examples: readonly Example[]) => Promise<ClassPrediction[]> {
  const [encode, classes] = [encoderOf(encoding), encoding.classes.length];
  return async (examples) => {
    const all = await valuesOf(() => model.logits(encode(examples)));
    const offsets = await model.ensemble?.offsetsInUse();
    return examples.map((_, row) => {
      const logits = all.subarray(row * classes, (row + 1) * classes);
      const { label, logSum } = summarise(logits, offsets);
      return { label, probabilities: Array.from(logits, (logit) => Math.exp(logit - logSum)) };
    });
  };
}
