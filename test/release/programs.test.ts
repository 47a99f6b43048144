// The release's examples, and the code in its docs and READMEs, unchanged and in this process.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'node:util';
import { main } from '@millrace/cli';
import { openShards, randomFor, withRanks } from '@millrace/core';
import { meanScores } from '@millrace/eval';
import { gameBatches, gameBatchesPerEpoch } from '@millrace/features';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { metricsLog, train } from '@millrace/train';
import { logOf, ROOT, savedSteps, until } from '#support/command';
import { folderOf, scratch } from '#support/scratch';
import { lastValueFrom } from 'rxjs';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { formatOne, grpWeights } from './kinds.js';

const PROGRAMS = join(import.meta.dirname, 'snapshot', 'programs');

const folder = scratch();
const [logs, shards] = [join(folder, 'logs'), join(folder, 'shards')];

/** What it prints, which may go on after it returns. */
async function run(program, ...args) {
  const lines = [];
  const log = vi.spyOn(console, 'log').mockImplementation((...values) => lines.push(format(...values)));
  onTestFinished(() => log.mockRestore());
  process.argv.splice(2, Infinity, ...args);
  vi.resetModules();
  await import(join(PROGRAMS, program));
  return lines;
}

const linesOf = (example, ...args) => run(join('examples', example), ...args);

async function gamesIn(path) {
  const { rowGroups } = (await openShards(path)).split('all');
  const batches = await Promise.all(rowGroups.map((group) => group.read()));
  return batches.flatMap((batch) => JSON.parse(JSON.stringify(batch.toArray())));
}

async function json(...args) {
  let printed = '';
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => (printed += text));
  expect(await main([...args, '--json']).finally(() => write.mockRestore())).toBe(0);
  return JSON.parse(printed);
}

beforeAll(async () => {
  await json('sample', 'games', '--count', '40', '--no-tiles', '--out', logs, '--threads', '1');
  await json('convert', 'games', logs, '--out', shards, '--threads', '1');
  process.chdir(folder);
  cpSync(join(formatOne('games'), 'shards'), 'data/games', { recursive: true });
});

test('a pipeline of your own counts what the shards hold', async () => {
  const wins = (await gamesIn(shards)).flatMap(({ rounds, rank_by_player: places }) => {
    const scores = rounds.find(([round]) => round === 7)?.slice(3);
    return scores ? [places[scores.indexOf(Math.max(...scores))] === 0] : [];
  });
  expect(await linesOf('own-pipeline.js', shards)).toEqual([
    `The leader at South 4 won ${wins.filter(Boolean).length} of ${wins.length} games.`,
  ]);
});

test('a custom stage decides what is written', async () => {
  const out = join(folder, 'solvent');
  const all = await gamesIn(shards);
  const kept = all.filter((game) => Math.min(...game.final_scores) >= 0);
  expect(kept.length).toBeLessThan(all.length);
  expect(await linesOf('custom-stage.js', logs, out)).toContain(`Dropped ${all.length - kept.length} games.`);
  const scoresOf = (games) => games.map((game) => game.final_scores.join()).sort();
  expect(scoresOf(await gamesIn(out))).toEqual(scoresOf(kept));
});

test('a custom model learns, and resumes', async () => {
  const [data, out] = [join(formatOne('games'), 'shards'), join(folder, 'run')];
  await linesOf('custom-model.js', data, out, '20');
  expect((await linesOf('custom-model.js', data, out, '60'))[0]).toMatch(/^step 30: /);
  expect(logOf(out).at(-1).loss).toBeLessThan(Math.log(24) - 0.3);
});

test('the rewards are those that the command gives', async () => {
  const printed = (await linesOf('grp-rewards.js', grpWeights, logs)).map((line) => JSON.parse(line));
  const { games } = await json('predict', grpWeights, logs, '--set', 'reward.pts=[90,45,0,-135]');
  expect(printed).toHaveLength(40);
  expect(printed).toEqual(games.map(({ source, rewards }) => ({ source, rewards })));
});

test.each([
  ['core', /games, the first \{/],
  ['features', /epoch: 1, position: 0/],
  ['ingest', /train: \d+, val: \d+/],
  ['tensor', /^cpu native/],
  ['models', /\[ 3, 256 \]/],
  ['eval', /^3\.\d+ \d\.\d+$/],
  ['train', /^20 \d\.\d+$/m],
])("the program in %s's README", async (name, printed) => {
  expect((await run(`readmes/${name}.js`)).join('\n')).toMatch(printed);
});

test("the program in cli's README", async () => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  await run('readmes/cli.js').finally(() => write.mockRestore());
  expect([process.exitCode, readdirSync('tables')]).toEqual([0, ['simulated-plants.csv']]);
});

test('a pipeline from logs to a run', async () => {
  const lines = await run('docs/architecture.ts');
  await until(() => savedSteps('runs/long').length > 0 && readdirSync('runs/long/.lock').length === 0);
  expect(lines).toEqual([expect.stringMatching(/^5 \d\.\d+$/)]);
});

test('a classifier of your own', async () => {
  const [count, random] = [400, randomFor('pixels')];
  const idx = (sizes, values) =>
    Buffer.concat([
      Buffer.of(0, 0, 8, sizes.length),
      Buffer.from(Uint32Array.from(sizes).buffer).swap32(),
      Buffer.from(values),
    ]);
  const labels = Array.from({ length: count }, (_, i) => i % 10);
  const pixels = labels.flatMap((label) =>
    Array.from({ length: 28 * 28 }, (_, i) => (Math.floor(i / 78) === label ? 200 : 0) + random.below(50)),
  );
  const raw = folderOf({
    'train-images-idx3-ubyte': idx([count, 28, 28], pixels),
    'train-labels-idx1-ubyte': idx([count], labels),
  });
  await json('convert', 'images', raw, '--out', 'data/fashion', '--threads', '1');
  expect(Number(await run('docs/classifier.ts'))).toBeGreaterThan(0.5);
});

test('Decagon with a loss of your own', async () => {
  rmSync('runs/own', { recursive: true, force: true });
  cpSync(join(formatOne('graph'), 'shards'), 'data/simulated-graph', { recursive: true });
  expect((await run('docs/decagon.ts'))[0].match(/probability: 0\.\d/g)).toHaveLength(5);
});

test("the original converter's checkpoint", async () => {
  cpSync(join(ROOT, 'packages/models/fixtures/crossface.ckpt'), 'last.ckpt');
  const [first, second] = JSON.parse(await run('docs/embedding.ts'));
  expect([first.length, second]).toEqual([5, first]);
});

test("rewards from Mortal's weights file", async () => {
  await json('export', grpWeights, '--format', 'pth', '--out', 'grp.pth');
  cpSync(join(logs, readdirSync(logs)[0]), 'game.json.gz');
  const { games } = await json('predict', 'grp.pth', 'game.json.gz', '--set', 'reward.pts=[6,4,2,0]');
  expect(await run('docs/grp.ts')).toEqual([format(games[0].rewards)]);
});

test('a job for ranks, whose page leaves out its imports and data', async () => {
  const games = (await openShards('data/games')).split('train');
  const names = {
    ...{ withRanks, useDevice, Grp, meanScores, train, metricsLog, lastValueFrom },
    heldOut: gameBatches(games, { batchSize: 64 }),
    data: {
      batchesPerEpoch: gameBatchesPerEpoch(games, 64),
      batches: (from) => gameBatches(games, { batchSize: 64, seed: 0, from, epochs: Infinity }),
    },
    out: 'runs/ranks',
    settings: { train: { steps: 3 } },
  };
  for (const [name, value] of Object.entries(names)) vi.stubGlobal(name, value);
  await run('docs/machines.ts').finally(() => vi.unstubAllGlobals());
  expect(logOf('runs/ranks').at(-1)).toMatchObject({ step: 3, val: { loss: expect.any(Number) } });
});
