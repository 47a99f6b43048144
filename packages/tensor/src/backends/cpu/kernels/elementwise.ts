import { Drop } from '../../../ops/dropout.js';
import { AddScaled, Scale } from '../../../ops/scale.js';
import { Swiglu } from '../../../ops/swiglu.js';
import { sizeOf } from '../../backend.js';
import { kernel } from '../backend.js';

export const elementwiseKernels = [
  kernel(Drop, {
    forward: (cpu, { input, output }, { rate, seed }) =>
      cpu.call('dropout', sizeOf(input), rate, seed, input, output),
  }),

  kernel(Scale, {
    forward: (cpu, { input, by, output }, { factor }) =>
      cpu.call('addScaled', sizeOf(input), undefined, input, factor * (by ? cpu.peek(by)[0] : 1), output),
  }),

  kernel(AddScaled, {
    forward: (cpu, { base, extra, output }, { factor }) =>
      cpu.call('addScaled', sizeOf(base), base, extra, factor, output),
  }),

  kernel(Swiglu, {
    forward: (cpu, { gate, up, output }) => cpu.call('swigluForward', sizeOf(gate), gate, up, output),
    backward: (cpu, { gate, up }, _, { outputGradient, gradients }) =>
      cpu.call('swigluBackward', sizeOf(gate), gate, up, outputGradient, gradients.gate, gradients.up),
  }),
];
