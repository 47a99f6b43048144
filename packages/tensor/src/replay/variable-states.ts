// A replay must find each variable on the memory where the recorded step found it.
import * as tf from '@tensorflow/tfjs';
import { held } from '../ops/tape.js';
import type { Machine } from '../primitives/primitives.js';
import { copy, viewOf } from '../primitives/views.js';
import { isExclusive } from '../variables.js';
import { type DataId, Recording } from './recording.js';

export interface VariableState {
  readonly variable: tf.Variable;
  readonly dataId: DataId;
  readonly trainable: boolean;
}

export const variablesNow = (): VariableState[] =>
  Object.values(tf.engine().registeredVariables).map((variable) => ({
    variable,
    dataId: variable.dataId,
    trainable: variable.trainable,
  }));

export const isAsItWas = ({ variable, dataId, trainable }: VariableState): boolean =>
  variable.dataId === dataId && variable.trainable === trainable;

/** Copies what `work` assigns to these variables into the memory that they had, unless something else shares that. */
export function keptInPlace<T>(machine: Machine, variables: readonly tf.Variable[], work: () => T): T {
  const homes = variables.map(held);
  try {
    const result = work();
    for (const [i, variable] of variables.entries()) {
      if (variable.dataId === homes[i].dataId || !isExclusive(homes[i])) continue;
      copy(machine, variable.shape, viewOf(variable), viewOf(homes[i]));
      variable.assign(homes[i]);
      Recording.current?.writtenInPlace.add(variable);
    }
    return result;
  } finally {
    tf.dispose(homes);
  }
}
