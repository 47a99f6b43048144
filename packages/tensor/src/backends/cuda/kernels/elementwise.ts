import { Drop } from '../../../ops/dropout.js';
import { Widen } from '../../../ops/frozen.js';
import { AddScaled, Scale } from '../../../ops/scale.js';
import { Swiglu } from '../../../ops/swiglu.js';
import { sizeOf } from '../../backend.js';
import { kernel } from '../backend.js';
import { Dropout, launchEach } from '../grid.js';

export const elementwiseKernels = [
  kernel(Drop, {
    forward: (cuda, { input, output }, { rate, seed }) =>
      launchEach(
        cuda,
        'elementwise.dropout',
        sizeOf(input),
        input,
        sizeOf(input),
        Dropout(rate, seed),
        output,
      ),
  }),

  kernel(Scale, {
    forward: (cuda, { input, by, output }, { factor }) =>
      launchEach(cuda, 'elementwise.addScaled', sizeOf(input), undefined, input, factor, by, output),
  }),

  kernel(AddScaled, {
    forward: (cuda, { base, extra, output }, { factor }) =>
      launchEach(cuda, 'elementwise.addScaled', sizeOf(base), base, extra, factor, undefined, output),
  }),

  kernel(Widen, {
    accepts: (_cuda, _inputs, { matrix }) => matrix.isPacked,

    forward: (cuda, { output }, { matrix, chosen }) =>
      launchEach(
        cuda,
        'elementwise.widen',
        sizeOf(output),
        matrix.stored,
        chosen?.ids,
        matrix.shape[1],
        output,
      ),
  }),

  kernel(Swiglu, {
    forward: (cuda, { gate, up, output }) =>
      launchEach(cuda, 'elementwise.swiglu', sizeOf(gate), gate, up, output),

    backward: (cuda, { gate, up }, _, { outputGradient, gradients }) =>
      launchEach(
        cuda,
        'elementwise.swigluGradient',
        sizeOf(gate),
        gate,
        up,
        outputGradient,
        gradients.gate,
        gradients.up,
      ),
  }),
];
