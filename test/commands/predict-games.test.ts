// GRP's predictions for more games than one batch or one row group holds.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { streamParquet } from '@millrace/core/internal';
import { predictGame } from '@millrace/eval';
import { readGamesSoFar } from '@millrace/ingest';
import { encodeSafetensors, Grp, weightsOf } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { entriesOf, json, refusal, start } from '../support/command.js';
import { folderOf, scratch, scratchFile } from '../support/scratch.js';

const logs = scratch();
let model, weights, games;
beforeAll(async () => {
  await useDevice();
  model = new Grp({ hiddenSize: 8 });
  weights = scratchFile('grp.safetensors', encodeSafetensors(weightsOf(model.parameters)));
  await json(['sample', 'games', '--count', 250, '--no-tiles', '--out', logs]);
  const text = gunzipSync(readFileSync(join(logs, entriesOf(logs)[0]))).toString();
  folderOf({ 'unfinished.json': text.slice(0, text.lastIndexOf('start_kyoku')) }, logs);
  ({ games } = await json(['predict', weights, logs]));
});

const furthest = (a, b) => {
  const [left, right] = [a, b].map((nested) => nested.flat(3));
  expect(left).toHaveLength(right.length);
  return Math.max(...left.map((value, i) => Math.abs(value - right[i])));
};

test('games that share a batch get what each gets alone', async () => {
  let i = 0;
  for await (const game of readGamesSoFar([logs])) {
    expect(games[i].source).toBe(game.source);
    expect(furthest(games[i++].rewards, predictGame(model, game).rewards)).toBeLessThan(1e-5);
  }
  expect([i, games.length]).toEqual([251, 251]);
});

test('JSON Lines and Parquet hold what --json prints', async () => {
  const [lines, table] = ['rewards.jsonl', 'rewards.parquet'].map((name) => join(scratch(), name));
  for (const out of [lines, table])
    expect(await json(['predict', weights, logs, '--out', out])).toMatchObject({
      out,
      rows: 251,
      skipped: [],
    });
  expect(
    readFileSync(lines, 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(games);
  const rows = [];
  for await (const batch of streamParquet(table, 100)) rows.push(...batch.toArray());
  const plain = (value) =>
    value?.[Symbol.iterator] && typeof value !== 'string' ? Array.from(value, plain) : value;
  const rounded = (value) =>
    Array.isArray(value) ? value.map(rounded) : typeof value === 'number' ? Math.fround(value) : value;
  expect(rows).toHaveLength(251);
  for (const i of [0, 137, 249, 250])
    for (const key of Object.keys(games[0]))
      expect(plain(rows[i][key]), key).toEqual(rounded(games[i][key] ?? null));
});

test('a file of predictions passes over a bad log, and none is written if all are bad', async () => {
  const [mixed, folder] = [folderOf({ 'notes.txt': 'not a game' }), scratch()];
  const out = join(folder, 'rewards.parquet');
  expect(await refusal(['predict', weights, mixed, '--out', out])).toContain('notes.txt cannot be used');
  expect(await refusal(['predict', weights, logs, '--out', join(folder, 'a.csv')])).toContain(
    '.parquet, .jsonl',
  );
  expect(entriesOf(folder)).toEqual([]);
  cpSync(games[0].source, join(mixed, 'game.json.gz'));
  const written = await json(['predict', weights, mixed, '--out', out]);
  expect(written).toMatchObject({ rows: 1, skipped: [{ source: join(mixed, 'notes.txt') }] });
  expect(written.stderr).toContain('notes.txt is skipped');
});

test('a reader that stops early is no error', async () => {
  const { child, ended } = start(['predict', weights, logs]);
  child.stdout.once('data', () => child.stdout.destroy());
  expect(await ended).toMatchObject({ status: 0, stderr: '' });
});
