import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomFor } from '@millrace/core';
import { expect } from 'vitest';
import { entriesOf, json, logOf, run, set, withPreload } from './command.js';
import { scratch } from './scratch.js';

export const killedAt = (moment, options) => ({
  ...options,
  command: withPreload('kill-at.js'),
  env: { KILL_AT: moment },
});

/**
 * For any model: `train` with `args` is killed with SIGKILL at seeded moments, half of them inside a save,
 * and resumed each time. It must end with the files of an unbroken run, byte for byte.
 */
export async function expectToSurviveKills(args, kills = 20) {
  const steps = 20 * kills;
  const intervals = set({
    'train.log_every': 1,
    'train.checkpoint_every': 7,
    'train.val_every': 10,
    'train.keep_best': 2,
  });
  const command = (out) => ['train', ...args, '--out', out, '--steps', steps, ...intervals];
  const [whole, broken] = [scratch(), scratch()];
  const unbroken = await json(command(whole));

  const random = randomFor('kills');
  let halfWritten = 0;
  for (let kill = 0; kill < kills; kill++) {
    const moment = kill % 2 ? `save:${1 + random.below(14)}` : `line:${1 + random.below(25)}`;
    // The thread count changes too, as it may on another machine.
    const { signal, stderr } = await run([...command(broken), '--threads', 1 + (kill % 3)], killedAt(moment));
    expect(signal, stderr).toBe('SIGKILL');
    expect(stderr).not.toContain('Warning');
    halfWritten += Number(entriesOf(join(broken, 'checkpoints')).some((name) => name.endsWith('.partial')));
  }
  expect(halfWritten).toBeGreaterThan(0.15 * kills);

  const resumed = await json(command(broken));
  expect(resumed.stderr).toContain('Resuming at step');
  for (const file of ['weights.safetensors', 'optimizer.safetensors']) {
    const [ours, theirs] = [resumed, unbroken].map(({ weights }) => readFileSync(join(weights, '..', file)));
    expect(ours.equals(theirs), file).toBe(true);
  }
  expect(logOf(broken).map(({ step }) => step)).toEqual(Array.from({ length: steps }, (_, i) => i + 1));
  expect([logOf(broken), entriesOf(join(broken, 'checkpoints'))]).toEqual([
    logOf(whole),
    entriesOf(join(whole, 'checkpoints')),
  ]);
}
