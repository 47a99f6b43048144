import { Attention, type AttentionLayout } from '../../../ops/attention.js';
import { CachedAttention } from '../../../ops/cached-attention.js';
import { RmsNorm } from '../../../ops/rms-norm.js';
import { isBf16 } from '../../../precision.js';
import { type Argument, kernel } from '../backend.js';

function argumentsOf({ sizes, window, turns, rate, seed, documents }: AttentionLayout): Argument[] {
  return [
    ...sizes,
    window,
    turns,
    isBf16(),
    rate,
    seed,
    ...(documents ? [true, documents.positions] : [false]),
  ];
}

export const transformerKernels = [
  kernel(Attention, {
    forward: (cpu, { query, key, value, output, logSums }, layout) =>
      cpu.call('attentionForward', ...argumentsOf(layout), query, key, value, output, logSums),

    backward(cpu, { query, key, value, output, logSums }, layout, { outputGradient, gradients }) {
      const given = [...argumentsOf(layout), query, key, value, output, logSums, outputGradient];
      cpu.call('attentionBackward', ...given, gradients.query, gradients.key, gradients.value);
    },
  }),

  kernel(CachedAttention, {
    forward(cpu, { query, key, value, output, logSums }, { keys, values, layout: { sizes, window, turns } }) {
      cpu.call('cachedAttention', ...sizes, window, turns, query, key, value, output, logSums, keys, values);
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
