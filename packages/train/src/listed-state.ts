import { UserError } from '@millrace/core';
import type { Model } from '@millrace/models';
import * as tf from '@tensorflow/tfjs';

/** A variable that `work` changes is state, which a checkpoint has only if the model lists it. */
export function withStateListed<T>(
  { name, parameters }: Pick<Model, 'name' | 'parameters'>,
  work: () => T,
): T {
  const variables = Object.values(tf.engine().registeredVariables);
  const before = variables.map(({ dataId }) => dataId);
  const result = work();
  const changed = variables.filter(({ dataId }, i) => dataId !== before[i]);
  const listed = changed.length > 0 ? [...parameters.values()] : [];
  const unlisted = changed.find((variable) => !listed.includes(variable));
  if (!unlisted) return result;
  throw new UserError(
    `A step of ${name} changes the variable ${unlisted.name}, which a checkpoint would lose. Add it to the model's parameters: one that is not trainable is saved, and the optimiser leaves it alone.`,
  );
}
