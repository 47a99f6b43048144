import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  endless,
  entriesOf,
  json,
  logOf,
  MILLRACE,
  refusal,
  run,
  savedSteps,
  simulatedShards,
  start,
  until,
} from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { killedAt } from '#support/survives-kills.js';

let logs, data;
beforeAll(async () => void ({ logs, data } = await simulatedShards(scratch(), 5000)));

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s saves the last step and exits %i; meanwhile a second process is refused', async (signal, status) => {
  const out = scratch();
  const { child, ended } = start(['train', 'grp', ...endless(data, out), '--json']);
  onTestFinished(() => void child.kill('SIGKILL'));
  await until(() => logOf(out).length > 3);
  expect(await refusal(['train', 'grp', ...endless(data, out)])).toContain(`in use by process ${child.pid}`);
  child.kill(signal);
  child.kill(signal);
  const result = await ended;
  expect([result.status, JSON.parse(result.stdout)]).toMatchObject([
    status,
    { ended: 'interrupted', steps: logOf(out).length },
  ]);
  expect(savedSteps(out).at(-1)).toBe(logOf(out).length);
});

test('a write that does not fit loses nothing, and the run goes on afterwards', async () => {
  const [out, whole] = [scratch(), scratch()];
  const args = (folder, steps) => [
    'train',
    'grp',
    '--data',
    data,
    '--out',
    folder,
    '--steps',
    steps,
    '--preset',
    'mortal',
  ];
  await json(args(out, 4));
  const limited = ['bash', '-c', 'ulimit -f 300; exec "$@"', '-', ...MILLRACE];
  expect(await refusal(args(out, 8), { command: limited })).toMatch(/step-00000008: the limit on file size/);
  expect(entriesOf(join(out, 'checkpoints'))).toEqual(['step-00000004']);
  const [resumed, unbroken] = [await json(args(out, 8)), await json(args(whole, 8))];
  expect(readFileSync(resumed.weights).equals(readFileSync(unbroken.weights))).toBe(true);
});

test('a killed conversion is not taken for a whole one, and is finished by running it again', async () => {
  const out = scratch();
  const args = ['convert', 'games', logs, '--out', out, '--threads', 1];
  // Halfway through the second part's first shard.
  expect((await run(args, killedAt('save:5'))).signal).toBe('SIGKILL');
  expect(await refusal(['train', 'grp', '--data', out, '--out', scratch()])).toContain('has not finished');
  expect((await json(args)).reused).toBe(2048);
  const manifestOf = (folder) => readFileSync(join(folder, 'manifest.json'), 'utf8');
  expect([manifestOf(out), entriesOf(join(out, 'train'))]).toEqual([
    manifestOf(data),
    entriesOf(join(data, 'train')),
  ]);
});

test('a damaged shard is named, and the run resumes on the repaired set', async () => {
  const own = await simulatedShards(scratch(), 60);
  const args = ['train', 'grp', '--data', own.data, '--out', scratch(), '--steps'];
  await json([...args, 2]);
  const shard = join(own.data, 'train', entriesOf(join(own.data, 'train'))[0]);
  writeFileSync(shard, readFileSync(shard).fill(7, 50, 60));
  expect(await refusal([...args, 4])).toContain(`${shard} is damaged`);
  expect(await refusal(['inspect', own.data])).toContain(shard);
  await json(['convert', 'games', own.logs, '--out', own.data]);
  expect((await json([...args, 4])).stderr).toContain('Resuming at step 2');
});

test('converting into the folder that a run is training on loses nothing', async () => {
  const [own, out] = [await simulatedShards(scratch(), 60), scratch()];
  const convert = (...flags) => ['convert', 'games', own.logs, '--out', own.data, '--threads', 1, ...flags];
  const { child, ended } = start(['train', 'grp', ...endless(own.data, out)]);
  onTestFinished(() => void child.kill('SIGKILL'));
  await until(() => logOf(out).length > 0);
  expect(await refusal(convert('--seed', 1, '--replace'))).toContain('in use by a run');
  await json(['sample', 'games', '--count', 9, '--seed', 7, '--no-tiles', '--out', join(own.logs, 'more')]);
  expect((await json(convert())).reused).toBe(60);
  const logged = logOf(out).length;
  await until(() => logOf(out).length > logged);
  child.kill('SIGINT');
  expect((await ended).status).toBe(130);
  const { stderr } = await json([
    'train',
    'grp',
    ...endless(own.data, out),
    '--steps',
    savedSteps(out).at(-1) + 1,
  ]);
  expect(stderr).toMatch(/Resuming at step[^]*data was added/);
});
