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

function updateArguments(
  cpu: CpuBackend,
  { weights, gradient, rule }: ParameterUpdate<UpdateRule>,
  scale: tf.TensorInfo | undefined,
): Argument[] {
  const gradientScale = rule.gradientScale * (scale ? cpu.peek(scale)[0] : 1);
  return [weights.size, weights, gradient, gradientScale, rule.gradientLimit, rule.coupledDecay, rule.rate];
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
    forward(cpu, { scale }, parameters) {
      for (const parameter of parameters) {
        const [mean, square, largestSquare] = parameter.state;
        const { shrink, meanGain, squareGain, rootCorrection, epsilon } = parameter.rule;
        const given = [...updateArguments(cpu, parameter, scale), mean, square, largestSquare];
        cpu.call('adamUpdate', ...given, shrink, meanGain, squareGain, rootCorrection, epsilon);
      }
    },
  }),

  kernel(SgdUpdate, {
    forward(cpu, { scale }, parameters) {
      for (const parameter of parameters) {
        const { momentum, gain, nesterov } = parameter.rule;
        const given = updateArguments(cpu, parameter, scale);
        cpu.call('sgdUpdate', ...given, parameter.state.at(0), momentum, gain, nesterov);
      }
    },
  }),
];
