import type * as tf from '@tensorflow/tfjs';
import {
  AdamUpdate,
  ClipFactor,
  type ParameterUpdate,
  SgdUpdate,
  type UpdateRule,
} from '../../../ops/update.js';
import { sizeOf } from '../../backend.js';
import { type Argument, type CpuBackend, kernel } from '../backend.js';

/** A call takes some thousands of arguments at most. */
const MOST_AT_ONCE = 256;

function updateAll<Rule extends UpdateRule>(
  cpu: CpuBackend,
  name: string,
  parameters: readonly ParameterUpdate<Rule>[],
  scale: tf.TensorInfo | undefined,
  addOwn: (args: Argument[], parameter: ParameterUpdate<Rule>) => void,
): void {
  const factor = scale ? cpu.peek(scale)[0] : 1;
  for (let first = 0; first < parameters.length; first += MOST_AT_ONCE) {
    const some = parameters.slice(first, first + MOST_AT_ONCE);
    const args: Argument[] = [some.length];
    for (const parameter of some) {
      const { weights, gradient, rule } = parameter;
      args.push(
        weights.size,
        weights,
        gradient,
        rule.gradientScale * factor,
        rule.gradientLimit,
        rule.coupledDecay,
        rule.rate,
      );
      addOwn(args, parameter);
    }
    cpu.call(name, ...args);
  }
}

export const updateKernels = [
  kernel(ClipFactor, {
    forward(cpu, { gradients, output }, { limit, guard }) {
      let total = 0;
      for (const gradient of gradients) total += cpu.call('sumOfSquares', sizeOf(gradient), gradient);
      cpu.setScalar(output, Math.min(1, limit / (Math.fround(Math.sqrt(total)) + guard)));
    },
  }),

  kernel(AdamUpdate, {
    forward: (cpu, { scale }, parameters) =>
      updateAll(cpu, 'adamUpdate', parameters, scale, (args, { state, rule }) => {
        args.push(state[0], state[1], state.at(2));
        args.push(rule.shrink, rule.meanGain, rule.squareGain, rule.rootCorrection, rule.epsilon);
      }),
  }),

  kernel(SgdUpdate, {
    forward: (cpu, { scale }, parameters) =>
      updateAll(cpu, 'sgdUpdate', parameters, scale, (args, { state, rule }) =>
        args.push(state.at(0), rule.momentum, rule.gain, rule.nesterov),
      ),
  }),
];
