import { join } from 'node:path';
import { json, savedSteps, set, simulatedShards, start, until } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';

test('a sweep on two processes that is interrupted and then killed gives the table of one left alone', async () => {
  const { data } = await simulatedShards(scratch(), 60);
  const settings = set({ 'model.hidden_size': 8, 'train.checkpoint_every': 10, 'train.val_every': 30 });
  const args = [
    'sweep',
    'grp',
    '--data',
    data,
    '--steps',
    90,
    '--vary',
    'optimizer.lr=0.003,0.03',
    ...settings,
  ];
  const [out, calm] = [scratch(), scratch()];
  const sideBySide = [...args, '--seeds', 2, '--jobs', 2, '--out', out];
  for (const [signal, rate, ending] of [
    ['SIGINT', 0.003, { status: 130 }],
    ['SIGKILL', 0.03, { signal: 'SIGKILL' }],
  ]) {
    const { child, ended } = start(sideBySide);
    const steps = () => savedSteps(join(out, `optimizer.lr=${rate}`, 'seed-0')).filter(Number.isFinite);
    await until(() => steps().length > 0);
    child.kill(signal);
    // This also waits for the other processes, which share its output.
    expect(await ended).toMatchObject(ending);
    expect(Math.max(...steps())).toBeLessThan(90);
  }
  const { rows } = await json(sideBySide);
  expect(rows).toEqual((await json([...args, '--seeds', 2, '--jobs', 1, '--out', calm])).rows);
  expect(rows.every(({ std }) => std > 0)).toBe(true);
});
