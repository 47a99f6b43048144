import * as tf from '@tensorflow/tfjs';
import { type Operation, requireShape, run } from './operation.js';

export const SumOfUnitRows: Operation<{ groups: tf.Tensor[] }, { relu: boolean }> = {
  name: 'SumOfUnitRows',
  outputs: ({ groups }) => ({ output: groups[0].shape }),
  portable({ groups }, { relu }) {
    const units = groups.map((group) => {
      const squares = group.square().sum(1, true);
      const isFilled = squares.step();
      return group.mul(squares.add(tf.sub(1, isFilled)).rsqrt().mul(isFilled));
    });
    const total = units.reduce((sum, unit) => sum.add(unit));
    return { output: relu ? total.relu() : total };
  },
};

/** Scales each group's rows to length 1, and adds the groups. A row of zeros stays so, and passes no gradient. */
export function sumOfUnitRows(groups: tf.Tensor[], relu: boolean): tf.Tensor2D {
  for (const group of groups)
    requireShape('Each group', group, [groups[0].shape[0], groups[0].shape[1] ?? 0]);
  return run(SumOfUnitRows, { groups }, { relu }).output as tf.Tensor2D;
}
