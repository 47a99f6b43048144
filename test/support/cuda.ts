import { join } from 'node:path';
import { randomFor } from '@millrace/core';
import { expect } from 'vitest';
import { scratch } from './scratch.js';

/** Options for the helpers in command.ts, with the stand-in in a pose, such as `{ CARDS: 2 }`. */
export function posing(pose = {}, env = {}) {
  if (!process.env.MILLRACE_CUDA_DRIVER)
    throw new Error('Run: export MILLRACE_CUDA_DRIVER=$(tools/setup-cuda-stand-in.sh)');
  const variables = Object.entries(pose).map(([name, value]) => [`MILLRACE_STAND_IN_${name}`, String(value)]);
  return { env: { MILLRACE_STAND_IN: '1', ...Object.fromEntries(variables), ...env } };
}

/** Cases from seeded draws. `make` gives one, or several by name. */
export function drawn(count, key, make) {
  const random = randomFor(key);
  const entries = Array.from({ length: count }, () => {
    const choices = [];
    const among = (...options) => choices[choices.push(options[random.below(options.length)]) - 1];
    const made = make(among);
    return Object.entries(typeof made === 'function' ? { [key]: made } : made).map(([name, compute]) => [
      `${name} ${JSON.stringify(choices)}`,
      compute,
    ]);
  });
  return Object.fromEntries(entries.flat());
}

/** Twenty steps of GRP's defaults on cuda give the CPU's validation loss. `millrace(args, options)` gives a command's JSON. */
export async function expectCudaToMatchCpu(millrace, logs, env = {}) {
  const data = join(scratch(), 'games');
  await millrace(['convert', 'games', logs, '--out', data], { env });
  const train = (device) =>
    millrace(
      ['train', 'grp', '--data', data, '--out', scratch(), '--steps', 20, '--device', device],
      posing({}, env),
    );
  const [onCpu, onCard] = [await train('cpu'), await train('cuda')];
  expect(onCard.kernels).toBe('ptx');
  expect(Math.abs(onCard.val.loss - onCpu.val.loss)).toBeLessThan(1e-3);
  // Or the two would agree without having learnt.
  expect(onCard.val.loss).toBeLessThan(Math.log(24) - 0.02);
}
