// Shards and runs that format version 1 wrote must open, score and resume as they did then.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { json, set } from '#support/command';
import { scratch } from '#support/scratch';
import { expect, test } from 'vitest';
import { formatOne, KINDS, simulate } from './kinds.js';
import { isRecording } from './promises.js';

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
  for (const name of ['shards', 'run']) cpSync(join(cwd, name), join(folder, name), { recursive: true });
  const expected = { saved: saved.val.loss, resumed: whole.val.loss };
  writeFileSync(join(folder, 'expected.json'), `${JSON.stringify(expected)}\n`);
}

test.each(KINDS)('$kind shards and a $model run of version 1 still work', async (entry) => {
  const { kind, model } = entry;
  if (isRecording && !existsSync(formatOne(kind))) await record(entry);
  const cwd = scratch();
  cpSync(formatOne(kind), cwd, { recursive: true });
  const expected = JSON.parse(readFileSync(join(cwd, 'expected.json'), 'utf8'));
  expect(expected.resumed).not.toBeCloseTo(expected.saved, DIGITS - 1);

  const shards = await openShards(join(cwd, 'shards'), kind);
  await shards.verify();
  expect(shards.manifest.version).toBe(1);

  const scored = await json(['eval', 'run', '--data', 'shards', '--threads', 1], { cwd });
  expect(scored.loss).toBeCloseTo(expected.saved, DIGITS);

  const resumed = await train(model, cwd, '--out', 'run', '--steps', RESUMED_STEPS);
  expect(resumed.stderr).toMatch(new RegExp(`Resum.* step ${SAVED_STEPS}\\b`));
  expect(resumed.val.loss).toBeCloseTo(expected.resumed, DIGITS);
});
