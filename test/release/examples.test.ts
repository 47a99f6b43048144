// The examples, in this process. test/install runs them on the packed packages.
import { join } from 'node:path';
import { main } from '@millrace/cli';
import { openShards } from '@millrace/core';
import { logOf, ROOT } from '#support/command';
import { scratch } from '#support/scratch';
import { beforeAll, expect, test, vi } from 'vitest';
import { formatOne, grpWeights } from './kinds.js';

const folder = scratch();
const [logs, shards] = [join(folder, 'logs'), join(folder, 'shards')];

async function linesOf(example, ...args) {
  const lines = [];
  const log = vi.spyOn(console, 'log').mockImplementation((line) => lines.push(line));
  process.argv.splice(2, Infinity, ...args);
  vi.resetModules();
  await import(join(ROOT, 'examples', example)).finally(() => log.mockRestore());
  return lines;
}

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
