import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { lastValueFrom, map } from 'rxjs';
import { expect, test } from 'vitest';
import { asTenhouJson, asTenhouXml, simulated } from '../testing/logs.js';
import { expectSplitsToFollowContent } from '../testing/split-property.js';
import { convertGames, readGames, writeGames } from './convert.js';

async function contentsIn(shards, split) {
  const games = [];
  for (const group of shards.split(split).rowGroups)
    for (const { rounds, final_scores } of await group.read())
      games.push(JSON.stringify([rounds, final_scores]));
  return games;
}
async function splitsOf(out) {
  const shards = await openShards(out);
  return { train: (await contentsIn(shards, 'train')).sort(), val: (await contentsIn(shards, 'val')).sort() };
}

/** In any format, and at times under other players' names, which makes it a game that recurs. */
function fileOf([id], random) {
  const { game, log } = simulated(id);
  return [
    { ending: '.json', bytes: log },
    { ending: '.mjson', bytes: log.replace('simulated 2', 'another').replaceAll('\n', '\r\n') },
    { ending: '.xml', bytes: asTenhouXml(game) },
    { ending: '.json', bytes: JSON.stringify(asTenhouJson(game)) },
  ][random.below(4)];
}
const options = { threads: 1, eastOnly: true };
const convert = (request) => lastValueFrom(convertGames({ ...options, ...request }));
const pipeline = ({ inputs, ...request }, ...stages) =>
  lastValueFrom(readGames(inputs, options).pipe(...stages, writeGames(request)));
const logs = (ids, name = String) =>
  Object.fromEntries(ids.map((id) => [`${name(id)}.json`, simulated(id).log]));
const range = (count) => [...Array(count).keys()];

test('converting games: splits follow content', () =>
  expectSplitsToFollowContent({ fileOf, convert, contentsIn, files: 20 }, 1));

test('a pipeline of games: splits follow content', () =>
  expectSplitsToFollowContent({ fileOf, convert: pipeline, contentsIn, holdsOut: false }, 3));

test('a pipeline drops copies and splits as convert does, also after a stage that makes new objects', async () => {
  const inputs = [folderOf({ ...logs(range(60)), ...logs(range(60), (id) => `copy of ${id}`) })];
  const outs = [scratch(), scratch(), scratch()];
  await convert({ inputs, out: outs[0] });
  expect((await pipeline({ inputs, out: outs[1] })).skipped).toEqual({ duplicate: 60 });
  await pipeline(
    { inputs, out: outs[2] },
    map((game) => ({ ...game })),
  );
  const [converted, ...piped] = await Promise.all(outs.map(splitsOf));
  expect(converted.train.length + converted.val.length).toBe(60);
  expect(piped).toEqual([converted, converted]);
});

test('games that are later named for validation leave the training split', async () => {
  const [input, val, out] = [folderOf(logs(range(20))), folderOf(logs([50])), scratch()];
  await convert({ inputs: [input], val: [val], out });
  const { manifest } = await convert({
    inputs: [input],
    val: [val, ...[3, 4, 5].map((id) => join(input, `${id}.json`))],
    out,
  });
  expect([manifest.rows, manifest.skipped]).toEqual([{ train: 17, val: 4, test: 0 }, { duplicate: 3 }]);
});

test.each([0.001, 0.999])(
  'at a share of %f, two games go one each way, and one game trains',
  async (valShare) => {
    const rowsOf = async (count) =>
      (await convert({ inputs: [folderOf(logs(range(count)))], valShare, out: scratch() })).manifest.rows;
    expect([await rowsOf(1), await rowsOf(2)]).toEqual([
      { train: 1, val: 0, test: 0 },
      { train: 1, val: 1, test: 0 },
    ]);
  },
);
