import type * as tf from '@tensorflow/tfjs';
import {
  AdamUpdate,
  ClipFactor,
  type ParameterUpdate,
  SgdUpdate,
  type UpdateRule,
} from '../../../ops/update.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type GpuBackend, kernel } from '../backend.js';
import { OVER_LANES, type Shader } from '../shader.js';
import { sumAll } from './sums.js';

/** Each tensor's squares are summed by this many workgroups at most, and this many tensors share a dispatch. */
const [NORM_GROUPS, NORM_TENSORS] = [256, 7];
const LARGEST_FLOAT = 3.4e38;

/** `body` sees `weight` and `used`, the gradient after scaling, clamping and coupled decay. */
function update(
  backend: GpuBackend,
  { weights, gradient, rule }: ParameterUpdate<UpdateRule>,
  scale: tf.TensorInfo | undefined,
  { write, floats, body }: Shader,
): void {
  const { gradientScale, gradientLimit, coupledDecay, rate } = rule;
  const scaled = `gradient[index] * p.gradientScale${scale ? ' * scale[0]' : ''}`;
  backend.forEach(weights.size, {
    read: { gradient, scale },
    write: { weights, ...write },
    floats: { gradientScale, limit: Math.min(gradientLimit, LARGEST_FLOAT), coupledDecay, rate, ...floats },
    body: `
      let weight = weights[index];
      let used = ${gradientLimit < Infinity ? `clamp(${scaled}, -p.limit, p.limit)` : scaled} + p.coupledDecay * weight;
      ${body}`,
  });
}

export const updateKernels = [
  kernel(AdamUpdate, {
    forward(backend, { scale }, parameters) {
      for (const parameter of parameters) {
        const { state, rule } = parameter;
        const [means, squares, largest] = [state[0], state[1], state.at(2)];
        const { shrink, meanGain, squareGain, rootCorrection, epsilon } = rule;
        update(backend, parameter, scale, {
          write: { means, squares, largest },
          floats: { shrink, meanGain, squareGain, rootCorrection, epsilon },
          body: `
        let mean = means[index] + (used - means[index]) * p.meanGain;
        var square = squares[index] + (used * used - squares[index]) * p.squareGain;
        means[index] = mean;
        squares[index] = square;
        ${largest ? 'square = max(square, largest[index]); largest[index] = square;' : ''}
        weights[index] = weight - (weight * p.shrink + p.rate * mean / (sqrt(square) * p.rootCorrection + p.epsilon));`,
        });
      }
    },
  }),

  kernel(SgdUpdate, {
    forward(backend, { scale }, parameters) {
      for (const parameter of parameters) {
        const [velocities, { momentum, gain, nesterov }] = [parameter.state.at(0), parameter.rule];
        const direction = !velocities
          ? 'used'
          : nesterov
            ? '(used + velocities[index] * p.momentum)'
            : 'velocities[index]';
        update(backend, parameter, scale, {
          write: { velocities },
          floats: { momentum, gain },
          body: `
        ${velocities ? 'velocities[index] = velocities[index] * p.momentum + used * p.gain;' : ''}
        weights[index] = weight - ${direction} * p.rate;`,
        });
      }
    },
  }),

  kernel(ClipFactor, {
    forward(backend, { gradients: tensors, output }, { limit, guard }) {
      const sizes = tensors.map(sizeOf);
      const [dispatches, groups] = [
        Math.ceil(tensors.length / NORM_TENSORS),
        Math.min(NORM_GROUPS, Math.ceil(Math.max(1, ...sizes) / 1024)),
      ];
      withScratch(backend, [[dispatches, groups]], (sums) => {
        for (let slot = 0; slot < dispatches; slot++) {
          const first = slot * NORM_TENSORS;
          const names = tensors.slice(first, first + NORM_TENSORS).map((_, i) => `x${i}`);
          backend.forGroups(groups, {
            read: Object.fromEntries(names.map((name, i) => [name, tensors[first + i]])),
            write: { sums },
            ints: { slot, ...Object.fromEntries(names.map((name, i) => [name, sizes[first + i]])) },
            declarations: OVER_LANES,
            body: `
            var own = 0.0;
            ${names.map((x) => `for (var i = index; i < p.${x}; i += p.groups * THREADS) { own += ${x}[i] * ${x}[i]; }`).join('\n')}
            let sum = sumOverLanes(lane, own);
            if (lane == 0) { sums[p.slot * p.groups + group] = sum; }`,
          });
        }
        sumAll(backend, sums, output, 'min(1, p.limit / (sqrt(sum) + p.guard))', { limit, guard });
      });
    },
  }),
];
