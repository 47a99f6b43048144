// Shards and runs that format version 1 wrote must work as they did then. The commands on them also show --json's keys.
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { json, set } from '#support/command';
import { scratch } from '#support/scratch';
import { beforeAll, describe, expect, test } from 'vitest';
import { keysOf } from './json-keys.js';
import { formatOne, KINDS, simulate } from './kinds.js';
import { expectPromisesKept, isRecording } from './promises.js';

const [SAVED_STEPS, RESUMED_STEPS] = [4, 12];
/** Kernels may change the order of their sums. */
const DIGITS = 4;

const train = (model, cwd, ...flags) =>
  json(['train', model, '--data', 'shards', '--threads', 1, ...flags], { cwd });

/** The loss after resuming comes from a run that never stopped. */
async function record(entry) {
  const cwd = scratch();
  await simulate(entry, cwd);
  const recipe = { 'optimizer.lr': 0.02, 'schedule.name': 'constant', 'train.keep_best': 0 };
  const flags = set({ ...recipe, ...entry.settings });
  const saved = await train(entry.model, cwd, ...flags, '--steps', SAVED_STEPS, '--out', 'run');
  const whole = await train(entry.model, cwd, ...flags, '--steps', RESUMED_STEPS, '--out', 'whole');
  const folder = formatOne(entry.kind);
  // Its files are named after the host.
  rmSync(join(cwd, 'run', 'tensorboard'), { recursive: true });
  for (const name of ['shards', 'run']) cpSync(join(cwd, name), join(folder, name), { recursive: true });
  const expected = { saved: saved.val.loss, resumed: whole.val.loss };
  writeFileSync(join(folder, 'expected.json'), `${JSON.stringify(expected)}\n`);
}

describe.each(KINDS)('$kind shards and a $model run of version 1', (entry) => {
  const { kind, model, predict = ['raw'] } = entry;
  const cwd = scratch();
  const millrace = (...args) => json(args, { cwd });
  let expected, scored, resumed;

  beforeAll(async () => {
    if (isRecording && !existsSync(formatOne(kind))) await record(entry);
    cpSync(formatOne(kind), cwd, { recursive: true });
    expected = JSON.parse(readFileSync(join(cwd, 'expected.json'), 'utf8'));
    scored = await millrace('eval', 'run', '--data', 'shards', '--threads', 1);
    resumed = await train(model, cwd, '--out', 'run', '--steps', RESUMED_STEPS);
  });

  test('open, score and resume as they did', async () => {
    const shards = await openShards(join(cwd, 'shards'), kind);
    await shards.verify();
    expect(shards.manifest.version).toBe(1);
    expect(scored.loss).toBeCloseTo(expected.saved, DIGITS);
    expect(resumed.stderr).toMatch(new RegExp(`Resum.* step ${SAVED_STEPS}\\b`));
    expect(resumed.val.loss).toBeCloseTo(expected.resumed, DIGITS);
    expect(resumed.val.loss).not.toBeCloseTo(expected.saved, DIGITS - 1);
  });

  test('give the promised --json keys', async () => {
    const { val, ...trained } = resumed;
    expect(keysOf(val, 'eval')).toEqual(keysOf(scored, 'eval'));
    const printed = {
      ...(await simulate(entry, cwd, 'new-shards')),
      train: { ...trained, val: {} },
      eval: scored,
      predict: await millrace('predict', 'run', ...predict, '--threads', 1),
      export: await millrace('export', 'run', '--format', 'safetensors', '--out', 'weights.safetensors'),
      'inspect(shards)': await millrace('inspect', 'shards'),
      'inspect(run)': await millrace('inspect', 'run'),
      'inspect(weights)': await millrace('inspect', 'weights.safetensors'),
      ...(kind === 'games' && { report: await millrace('report', 'run', '--out', 'report.html') }),
    };
    expectPromisesKept(
      `json-${kind}`,
      Object.entries(printed).flatMap(([name, value]) => keysOf(value, name)),
    );
  });
});
