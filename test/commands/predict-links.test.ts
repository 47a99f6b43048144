// Predictions on a graph whose two node types share their ids.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { json, refusal } from '../support/command.js';
import { folderOf } from '../support/scratch.js';

const pairs = Array.from({ length: 200 }, (_, i) => [i % 40, (i * i + 3 * Math.floor(i / 40)) % 37]);
const cwd = folderOf({
  'reads.csv': `user_id,book_id\n${pairs.join('\n')}\n`,
  'turned.csv': `book_id,user_id\n${'1,2\n'.repeat(300)}`,
});

beforeAll(async () => {
  await json(['convert', 'graph', 'reads.csv', '--out', 'data'], { cwd });
  await json(['train', 'decagon', '--data', 'data', '--out', 'run', '--steps', 1], { cwd });
});

test('an id that two types have needs its type', async () => {
  const args = ['predict', 'run', '--node', 1];
  expect(await refusal(args, { cwd })).toContain('user or book. Name its type with --node-type');
  for (const [type, end] of [
    ['user', 'source'],
    ['book', 'target'],
  ]) {
    const { links } = await json([...args, '--node-type', type], { cwd });
    expect(new Set(links.map((link) => link[end]))).toEqual(new Set(['1']));
  }
});

test("a file's header says which end is which, in every batch that is written", async () => {
  await json(['predict', 'run', 'turned.csv', '--out', 'scores.csv'], { cwd });
  const rows = readFileSync(join(cwd, 'scores.csv'), 'utf8').trimEnd().split('\n').slice(1);
  expect(rows.map((row) => row.split(',')).map(([source, , target]) => [source, target])).toEqual(
    Array(300).fill(['2', '1']),
  );
});
