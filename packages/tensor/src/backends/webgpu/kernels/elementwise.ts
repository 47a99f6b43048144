import { Drop } from '../../../ops/dropout.js';
import { AddScaled, Scale } from '../../../ops/scale.js';
import { Swiglu } from '../../../ops/swiglu.js';
import { sizeOf } from '../../backend.js';
import { kernel } from '../backend.js';
import { KEPT, SIGMOID } from '../shader.js';

const GATE = 'let z = gate[index]; let open = sigmoid(z);';

export const elementwiseKernels = [
  kernel(Drop, {
    forward: (backend, { input, output }, { rate, seed }) =>
      backend.forEach(sizeOf(output), {
        read: { input },
        write: { output },
        ints: { seed },
        floats: { rate },
        declarations: KEPT,
        body: 'output[index] = input[index] * kept(index);',
      }),
  }),

  kernel(Scale, {
    forward: (backend, { input, by, output }, { factor }) =>
      backend.forEach(sizeOf(output), {
        read: { input, by },
        write: { output },
        floats: { factor },
        body: `output[index] = input[index] * (p.factor${by ? ' * by[0]' : ''});`,
      }),
  }),

  kernel(AddScaled, {
    forward: (backend, { base, extra, output }, { factor }) =>
      backend.forEach(sizeOf(output), {
        read: { base, extra },
        write: { output },
        floats: { factor },
        body: 'output[index] = p.factor * extra[index] + base[index];',
      }),
  }),

  kernel(Swiglu, {
    forward: (backend, { gate, up, output }) =>
      backend.forEach(sizeOf(output), {
        read: { gate, up },
        write: { output },
        declarations: SIGMOID,
        body: `${GATE} output[index] = z * open * up[index];`,
      }),

    backward: (backend, { gate, up }, _, { outputGradient: dy, gradients }) =>
      backend.forEach(sizeOf(gate), {
        read: { gate, up, dy },
        write: { gateGradient: gradients.gate, upGradient: gradients.up },
        declarations: SIGMOID,
        body: `${GATE}
          gateGradient[index] = dy[index] * open * up[index] * (1 + z * (1 - open));
          upGradient[index] = dy[index] * open * z;`,
      }),
  }),
];
