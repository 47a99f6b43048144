import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, json, refusal, simulatedShards } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { beforeAll, expect, test } from 'vitest';

let data;
beforeAll(async () => ({ data } = await simulatedShards(scratch(), 40)));

const shared = () => ['grp', '--data', data, '--steps', 4, '--set', 'model.hidden_size=8'];
const sweeping = (out, ...flags) => ['sweep', ...shared(), '--jobs', 1, '--out', out, ...flags];

test('a sweep ranks ordinary runs as eval scores them, goes on past one that diverges, and can grow', async () => {
  const [out, alone] = [scratch(), scratch()];
  const first = await json(sweeping(out, '--vary', 'optimizer.lr=1e-5,1e37', '--seeds', 2));
  expect(first.stderr).toMatch(/optimizer.lr=1e\+37.seed-1 failed.*diverged/);
  const saved = () => readFileSync(join(first.best, 'metrics.jsonl'), 'utf8');
  const before = saved();

  const { rows, best } = await json(sweeping(out, '--vary', 'optimizer.lr=1e37,1e-5,0.01', '--seeds', 2));
  expect(rows.map(({ settings }) => settings['optimizer.lr'])).toEqual([0.01, 1e-5, 1e37]);
  expect([rows[1], saved()]).toEqual([first.rows[0], before]);
  const [{ seed, value }] = rows[0].runs;
  await json(['train', ...shared(), '--set', 'optimizer.lr=0.01', '--seed', seed, '--out', alone]);
  for (const run of [best, alone]) expect((await json(['eval', run])).loss).toBe(value);

  expect(await refusal(['eval', out])).toContain(`the best is ${best}`);
  expect(await refusal(sweeping(out, '--set', 'train.batch_size=9'))).toContain(
    'differs in train.batch_size',
  );
  expect(await refusal(sweeping(alone))).toContain('is a run');
  await json(['report', out, '--out', join(alone, 'page.html')]);
  expect(readFileSync(join(alone, 'page.html'), 'utf8')).toContain(
    `<th>1</th><td>0.01</td><td>${rows[0].mean.toFixed(4)}</td><td>${rows[0].std.toFixed(4)}</td>`,
  );
});

test('a range is of whole numbers only where the setting needs them', async () => {
  const ranges = ['--vary', 'model.num_layers=1..2', '--vary', 'train.clip_norm=1..2'];
  const { rows } = await json(sweeping(scratch(), ...ranges, '--draws', 1, '--seeds', 1));
  expect(Object.values(rows[0].settings).map(Number.isInteger)).toEqual([true, false]);
});

test.each([
  ['optimizer.rate=1,2', '--vary: '],
  ['train.batch_size=8,0', 'train.batch_size'],
  ['seed=1,2', '--seeds'],
  ['train.steps=1,2', '--steps'],
])('--vary %s is refused before any run', async (values, message) => {
  const out = scratch();
  expect(await refusal(sweeping(out, '--vary', values))).toContain(message);
  expect(entriesOf(out)).toEqual([]);
});
