import type * as tf from '@tensorflow/tfjs';
import {
  AdamUpdate,
  ClipFactor,
  type ParameterUpdate,
  SgdUpdate,
  type UpdateRule,
} from '../../../ops/update.js';
import { sizeOf } from '../../backend.js';
import { type CudaBackend, kernel } from '../backend.js';
import { launchTotal } from '../grid.js';
import { type Pointer, struct } from '../parameters.js';

const VALUES_IN_BLOCK = 2048;

const [Gradient, GRADIENT_BYTES] = [struct('ii p'), 16];
const [Parameter, PARAMETER_BYTES] = [struct('ii p pppp ffff fffff'), 88];

/** Each tensor's first block, and after them the number of blocks. */
function firstBlocks(tensors: readonly tf.TensorInfo[]): number[] {
  let end = 0;
  return [0, ...tensors.map((tensor) => (end += Math.ceil(sizeOf(tensor) / VALUES_IN_BLOCK)))];
}

function update<Rule extends UpdateRule>(
  cuda: CudaBackend,
  name: string,
  parameters: readonly ParameterUpdate<Rule>[],
  scale: Pointer,
  ownNumbers: (rule: Rule) => number[],
): void {
  const firsts = firstBlocks(parameters.map(({ weights }) => weights));
  // prettier-ignore
  const rows = parameters.map(({ weights, gradient, state, rule }, i) => Parameter(
    firsts[i], weights.size, gradient, weights, state[0], state[1], state[2],
    rule.gradientScale, rule.gradientLimit, rule.coupledDecay, rule.rate, ...ownNumbers(rule),
  ));
  cuda.launch(name, firsts[rows.length], cuda.launcher.table(rows, PARAMETER_BYTES), rows.length, scale);
}

export const updateKernels = [
  kernel(ClipFactor, {
    accepts: (_, { gradients }) => gradients.some((gradient) => sizeOf(gradient) > 0),

    forward(cuda, { gradients, output }, { limit, guard }) {
      const firsts = firstBlocks(gradients);
      const rows = gradients.map((gradient, i) => Gradient(firsts[i], sizeOf(gradient), gradient));
      const table = cuda.launcher.table(rows, GRADIENT_BYTES);
      launchTotal(cuda, 'update.clipFactor', firsts[rows.length], table, rows.length, limit, guard, output);
    },
  }),

  kernel(AdamUpdate, {
    forward: (cuda, { scale }, parameters) =>
      update(cuda, 'update.adam', parameters, scale, (rule) => [
        rule.shrink,
        rule.meanGain,
        rule.squareGain,
        rule.rootCorrection,
        rule.epsilon,
      ]),
  }),

  kernel(SgdUpdate, {
    forward: (cuda, { scale }, parameters) =>
      update(cuda, 'update.sgd', parameters, scale, (rule) => [
        rule.momentum,
        rule.gain,
        Number(rule.nesterov),
        0,
        0,
      ]),
  }),
];
