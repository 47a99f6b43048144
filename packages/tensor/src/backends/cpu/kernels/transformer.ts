import { Attention } from '../../../ops/attention.js';
import { RmsNorm } from '../../../ops/rms-norm.js';
import { isBf16 } from '../../../precision.js';
import { kernel } from '../backend.js';

export const transformerKernels = [
  kernel(Attention, {
    accepts: (_, __, layout) => !layout.documents && layout.window === layout.sizes[2],

    forward: (cpu, { query, key, value, output, logSums }, { sizes, rate, seed, turns }) =>
      cpu.call('attentionForward', ...sizes, isBf16(), rate, seed, turns, query, key, value, output, logSums),

    backward(cpu, { query, key, value, output, logSums }, layout, { outputGradient, gradients }) {
      const given = [
        ...layout.sizes,
        isBf16(),
        layout.rate,
        layout.seed,
        layout.turns,
        query,
        key,
        value,
        output,
        logSums,
      ];
      cpu.call(
        'attentionBackward',
        ...given,
        outputGradient,
        gradients.query,
        gradients.key,
        gradients.value,
      );
    },
  }),

  kernel(RmsNorm, {
    forward: (cpu, { input, gain, output }, { epsilon }) =>
      cpu.call('rmsNormForward', ...input.shape, epsilon, input, gain, output),

    backward(cpu, { input, gain }, { epsilon }, { outputGradient, gradients }) {
      const given = [...input.shape, epsilon, input, gain];
      cpu.call('rmsNormBackward', ...given, outputGradient, gradients.input, gradients.gain);
    },
  }),
];
