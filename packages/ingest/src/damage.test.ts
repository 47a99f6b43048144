// Each of our parsers, and the reading of archives and shard sets, on files with seeded damage.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expectToSurviveDamage } from '#support/damage.js';
import { folderOf, scratch } from '#support/scratch.js';
import { encodingOf, openShards, readGraph, UserError } from '@millrace/core';
import { zipSync } from 'fflate';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { readLog } from './games/read-log.js';
import { convertGraph } from './graph/convert.js';
import { edgeRows } from './graph/edge-rows.js';
import { recogniseLayout } from './graph/layouts.js';
import { readIdx } from './images/idx.js';
import { loadItem } from './inputs/item.js';
import { chunksOf } from './inputs/items.js';
import { listFiles } from './inputs/list-files.js';
import { streamsOf } from './inputs/streams.js';
import { openVectors } from './pairs/vector-file.js';
import { Skip } from './skip.js';
import { convertTable } from './table/convert.js';
import { readUnlabelled } from './table/read-unlabelled.js';
import { tarOf } from './testing/archives.js';
import { asTenhouJson, asTenhouXml, simulated } from './testing/logs.js';
import { readBin } from './tokens/bins.js';
import { tokenizerIn } from './tokens/tokenizers/find.js';

const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
const folder = scratch();
const saved = (name, bytes) => join(folderOf({ [name]: bytes }, folder), name);
async function drain(values) {
  for await (const value of values) void value;
}
async function* inTwo(bytes) {
  yield* [bytes.subarray(0, 6), bytes.subarray(6)];
}

const { game, log } = simulated(1, true);

test.each(
  Object.entries({
    mjai: simulated(1).log,
    'gzipped mjai': gzipSync(log),
    'Tenhou XML': asTenhouXml(game),
    'tenhou.net/6': JSON.stringify(asTenhouJson(game)),
  }),
)('a log in %s', (_, content) =>
  expectToSurviveDamage(content, (bytes) => {
    const result = readLog({ source: 'log', content: bytes }, 4);
    const ending = result instanceof Skip ? result : result.ending;
    if (ending instanceof Skip) throw new UserError(ending.message);
    expect(ending.rankByPlayer.toSorted()).toEqual([0, 1, 2, 3]);
  }),
);

test("llm.c's token file", () => {
  const header = new Int32Array(256);
  header.set([20240520, 1, 300]);
  const ids = new Uint16Array(300).map((_, i) => 7 * i);
  const content = Buffer.concat([header, ids].map(({ buffer }) => Buffer.from(buffer)));
  return expectToSurviveDamage(content, (bytes) => drain(readBin('a.bin', inTwo(bytes))), { head: 16 });
});

test.each([
  ['tokenizer.bin', fixture('tokenizer.bin')],
  ['tokenizer.json', fixture('tokenizer.json')],
  [
    'meta.pkl',
    Buffer.from('\x80\x04}\x94\x8c\x04itos\x94}\x94(K\x00\x8c\x01a\x94K\x01\x8c\x01b\x94us.', 'latin1'),
  ],
])('%s', (name, content) =>
  expectToSurviveDamage(content, async (bytes) => (await tokenizerIn(bytes, name)).toJson(), { runs: 100 }),
);

test('IDX', () => {
  const content = Buffer.concat([
    Buffer.from('00000803000000050000000200000003', 'hex'),
    Buffer.alloc(30, 9),
  ]);
  return expectToSurviveDamage(content, (bytes) => drain(readIdx('a', inTwo(bytes))), { head: 16 });
});

test.each(['float32.npy', 'fortran.npy', 'lists.parquet'])('%s', (name) =>
  expectToSurviveDamage(
    fixture(`pairs/${name}`),
    async (bytes) =>
      drain((await openVectors({ path: saved(name, bytes), name }, { side: 'source' })).blocks(2)),
    { runs: name.endsWith('npy') ? 150 : 20 },
  ),
);

test('a .npy shape that is no list of numbers', async () => {
  const bytes = Buffer.from(
    fixture('pairs/float32.npy')
      .toString('latin1')
      .replace(/\((\d), /, '(1 $1,'),
    'latin1',
  );
  const path = saved('a.npy', bytes);
  await expect(openVectors({ path, name: 'a' }, { side: 'source' })).rejects.toThrow(
    'its header cannot be read',
  );
});

test('an edge list', () =>
  expectToSurviveDamage('# a graph\nsource,relation,target\na,"r, 1",b\nb,s,c\n', (bytes) =>
    drain(
      edgeRows(
        { source: 'a', bytes: inTwo(bytes) },
        (head) => recogniseLayout(head, {}, true),
        (_, problem) => {
          throw new UserError(problem);
        },
      ),
    ),
  ));

test('a table', () => {
  const columns = [
    { name: 'x', kind: 'number' },
    { name: 'soil', kind: 'text' },
  ];
  const encoding = { columns, header: ['x', 'soil', 'y'], label: 'y' };
  const read = (bytes) => drain(readUnlabelled([saved('a.csv', bytes)], encoding));
  return expectToSurviveDamage('x;soil;y\n1,5;"clay; wet";a\n2;sand;b\n', read, { runs: 100 });
});

const members = {
  'a.json': Buffer.from(simulated(2).log),
  [`${'long/'.repeat(30)}牌譜.json`]: Buffer.from('{}'),
};

test.each(['a.zip', 'a.tar', 'a.tar.gz'])('%s', async (name) => {
  const packed = name === 'a.zip' ? zipSync(members) : await tarOf(members);
  async function read(bytes) {
    const files = await listFiles([saved(name, bytes)]);
    for await (const chunk of chunksOf(files)) {
      for (const { item } of chunk) {
        try {
          loadItem(item);
        } catch (error) {
          expect(error).toBeInstanceOf(Skip);
        }
      }
    }
    for await (const stream of streamsOf(files)) await buffer(stream.bytes);
  }
  await expectToSurviveDamage(name.endsWith('gz') ? gzipSync(packed) : packed, read, { runs: 60 });
});

const lines = (line) => Array.from({ length: 30 }, (_, i) => `${line(i)}\n`).join('');

test.each([
  ['a table', convertTable, `x,y\n${lines((i) => `${i / 4},${'ab'[i % 2]}`)}`, encodingOf],
  ['a graph', convertGraph, lines((i) => `n${i},n${(7 * i) % 11}`), readGraph],
])('the manifest and the shards of %s', async (_, convert, text, open) => {
  const out = scratch();
  const { manifest } = await lastValueFrom(convert({ inputs: [saved('a.csv', text)], out, label: 'y' }));
  for (const [name, runs] of [
    ['manifest.json', 100],
    [manifest.files[0].path, 20],
  ]) {
    const whole = readFileSync(join(out, name));
    async function read(bytes) {
      writeFileSync(join(out, name), bytes);
      const shards = await openShards(out, manifest.kind);
      await open(shards);
      for (const group of shards.split('all').rowGroups) await group.read();
      if (name !== 'manifest.json') expect(bytes).toEqual(whole);
    }
    await expectToSurviveDamage(whole, read, { runs });
    await read(whole);
  }

  manifest.files[0].row_groups = [2 ** 31];
  writeFileSync(join(out, 'manifest.json'), JSON.stringify(manifest));
  await expect(openShards(out)).rejects.toThrow('manifest.json is damaged');
});
