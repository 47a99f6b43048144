// The commands with no input, as the Nx targets run them.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, json, refusal, ROOT } from '#support/command.js';
import { nxInNewFolder } from '#support/nx.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';

const MODELS = ['grp', 'llama', 'decagon', 'embedding', 'classifier'];

test.each([
  ['train', ['train']],
  ['eval', ['eval', '--model']],
])('every model has an Nx target in %s', (project, words) => {
  const { targets } = JSON.parse(readFileSync(join(ROOT, 'packages', project, 'package.json'), 'utf8')).nx;
  expect(MODELS.map((model) => targets[model].options.words)).toEqual(
    MODELS.map((model) => [...words, model]),
  );
});

test('an Nx target takes paths as they were typed', async () => {
  const [logs, { cwd, nx }] = [scratch(), nxInNewFolder()];
  await json(['sample', 'games', '--count', 30, '--no-tiles', '--out', logs]);
  expect(await nx('ingest:convert', join(logs, '*1.json.gz'), '--out', "it's [my] 牌譜")).toContain(
    'this reads games',
  );
  expect(existsSync(join(cwd, "it's [my] 牌譜", 'manifest.json'))).toBe(true);
});

test("eval trains the sample if it must, and prefers a run on the user's data", async () => {
  const options = { cwd: scratch() };
  const evaluate = ['eval', '--model', 'classifier', '--last'];
  expect(await refusal([...evaluate, '--data', 'x'], options)).toContain(
    'There is no run in runs/classifier',
  );
  const first = await json(evaluate, options);
  expect(first.stderr).toMatch(
    /runs "millrace train classifier" first[^]*evaluates runs.simulated-classifier/,
  );
  expect(first.accuracy).toBeGreaterThan(0.9);
  const again = await json(['train', 'classifier'], options);
  expect([again.val, again.stderr]).toEqual([first, expect.stringContaining('The run already has')]);
  expect((await json(evaluate, options)).stderr).not.toContain('train classifier');

  rmSync(join(options.cwd, 'data'), { recursive: true });
  expect(await json(evaluate, options)).toEqual(first);
  const own = await json(['train', 'classifier', '--data', 'data/simulated-table', '--steps', 1], options);
  expect(await json(evaluate, options)).toEqual(own.val);
  expect(entriesOf(join(options.cwd, 'runs'))).toEqual(['classifier', 'simulated-classifier']);
});
