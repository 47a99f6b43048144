// A user's stage between each kind's reader and the writer.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { defineKind, kindOf, openShards, pacedMap, readGraph } from '@millrace/core';
import { zipSync } from 'fflate';
import { concat, concatMap, filter, from, lastValueFrom, map, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import * as ingest from '../index.js';
import { expectSplitsToFollowContent } from '../testing/split-property.js';
import { story, textIn } from '../testing/tokens.js';

const { convertRows, readRows, readTokens, tokens, writeShards } = ingest;
const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const countOf = ({ rows }) => rows.train + rows.val + rows.test;

test.each([
  ['tokens', 'Tokens', 'Tokens', 'Stories', 30],
  ['images', 'Images', 'Images', 'Images', 12],
  ['pairs', 'Pairs', 'Pairs', 'Pairs', 40],
  ['table', 'Table', 'Table', 'Table', 60, { label: ingest.SAMPLE_LABEL }],
  ['graph', 'Edges', 'Graph', 'Graph', 600, { minPairs: 1 }],
])(
  '%s through a stage that copies each row are those of a conversion',
  async (kind, read, convert, sample, count, options) => {
    const raw = scratch();
    await lastValueFrom(ingest[`sample${sample}`]({ out: raw, count }));
    const { manifest } = await lastValueFrom(
      ingest[`convert${convert}`]({ inputs: [raw], out: scratch(), ...options }),
    );
    const piped = await lastValueFrom(
      ingest[`read${read}`]([raw], options).pipe(
        map((row) => ({ ...row })),
        writeShards(ingest[kind], { out: scratch() }),
      ),
    );
    const outcome = ({ files, about, assets, skipped }) => [
      files.map(({ sha256 }) => sha256),
      about,
      assets,
      skipped,
    ];
    expect(outcome(piped)).toEqual(outcome(manifest));
  },
);

test('text is encoded and split as a stage leaves it', async () => {
  const lines = range(0, 60).map((id) => JSON.stringify({ text: story(id, 3) }));
  const out = scratch();
  const { skipped } = await lastValueFrom(
    readTokens([folderOf({ 'a.jsonl': [...lines, '{'].join('\n') })], {
      tokenizer: 'bytes',
      threads: 1,
    }).pipe(
      filter(({ text }) => !text.startsWith('#1')),
      pacedMap(async (piece) => ({ ...piece, text: piece.text.toUpperCase() })),
      writeShards(tokens, { out }),
    ),
  );
  const shards = await openShards(out);
  const written = ((await textIn(shards, 'train')) + (await textIn(shards, 'val'))).trim().split('\n\n');
  const wanted = range(0, 60).flatMap((id) => (String(id).startsWith('1') ? [] : story(id, 3).toUpperCase()));
  expect([written.sort(), skipped]).toEqual([wanted.sort(), { corrupt: 1 }]);
});

test("a stage can drop and rename a graph's edges", async () => {
  const edges = range(0, 40).map((id) => `n${id % 7},${'ab'[id % 2]},n${7 + id}`);
  const out = scratch();
  await lastValueFrom(
    ingest.readEdges([folderOf({ 'a.csv': ['head,relation,tail', ...edges].join('\n') })]).pipe(
      filter(({ relation }) => relation === 'a'),
      map((edge) => ({ ...edge, relation: 'c' })),
      writeShards(ingest.graph, { out }),
    ),
  );
  const shards = await openShards(out);
  expect([countOf(shards.manifest), (await readGraph(shards)).relations.map(({ name }) => name)]).toEqual([
    20,
    ['c'],
  ]);
});

describe("a kind of one's own", () => {
  const definition = { name: 'events', columns: { id: 'int32', reason: 'text' }, content: ['id'] };
  const events = defineKind({ ...definition, parseLine: (line) => JSON.parse(line) });
  const linesOf = (ids, reason = 'é') => ids.map((id) => JSON.stringify({ id, reason })).join('\n');
  async function rowsIn(shards, split) {
    const batches = await Promise.all(shards.split(split).rowGroups.map((group) => group.read()));
    return batches.flatMap((batch) => range(0, batch.numRows).map(kindOf(shards).view(batch)));
  }
  const idsIn = async (shards, split) => (await rowsIn(shards, split)).map(({ id }) => id);

  test('has splits that follow content', () =>
    expectSplitsToFollowContent(
      {
        mostInFile: 8,
        files: 12,
        fileOf: (ids, random) => ({ ending: '.jsonl', bytes: linesOf(ids, 'ab'[random.below(2)]) }),
        convert: (options) => lastValueFrom(convertRows(events, { ...options, version: 1 })),
        contentsIn: idsIn,
      },
      1,
    ));

  test('is read from archives and other encodings, and lists what it leaves out', async () => {
    const latin = (text) => Buffer.from(text, 'latin1');
    const input = folderOf({
      'README.md': 'Events',
      'a.zip': zipSync({
        'b.jsonl.gz': gzipSync(latin(`${linesOf([1, 2])}\r\n\r\n{"id":1.5}\r\n${linesOf([1])}\n{`)),
      }),
      'test.jsonl': latin(linesOf([2])),
    });
    const out = scratch();
    await lastValueFrom(convertRows(events, { inputs: [input], out, encoding: 'windows-1252', valShare: 0 }));
    const shards = await openShards(out, 'events');
    // An event that recurs counts each time.
    expect(await rowsIn(shards, 'train')).toEqual(
      [1, 5].map((line) => ({ id: 1, reason: 'é', source: `${input}/a.zip/b.jsonl.gz:${line}` })),
    );
    expect(await idsIn(shards, 'test')).toEqual([2]);
    expect(shards.manifest.about.notes).toEqual([
      expect.stringContaining('test.jsonl is test data by its name'),
    ]);
    const skipped = readFileSync(join(out, 'skipped.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(skipped.map(({ source, reason }) => `${source.slice(-2)} ${reason}`)).toEqual([
      'md ignored',
      ':2 duplicate',
      ':4 corrupt',
      ':6 corrupt',
    ]);
    expect(skipped[2].detail).toBe('its "id" is 1.5, which is not int32');
  });

  test('can parse whole files, and without a writer a bad one is an error or goes to onSkip', async () => {
    const lists = defineKind({
      ...definition,
      files: /^\w\.json$/,
      parse: async ({ text }) => JSON.parse(text),
    });
    const input = folderOf({
      'a.json': `[${linesOf([1, 2]).replace('\n', ',')}]`,
      'b.json': '[',
      'c.png': 'x',
    });
    const read = (options) =>
      lastValueFrom(
        readRows(lists, [input], options).pipe(
          map(({ id }) => id),
          toArray(),
        ),
      );
    await expect(read()).rejects.toThrow('b.json cannot be used (corrupt)');
    const reasons = [];
    expect(await read({ onSkip: ({ reason }) => reasons.push(reason) })).toEqual([1, 2]);
    expect(reasons).toEqual(['ignored', 'corrupt']);
  });

  test('is read again whole unless a version vouches for the stage', async () => {
    const [input, out] = [folderOf({ 'a.jsonl': linesOf(range(0, 50)) }), scratch()];
    async function seenWith(version, most = Infinity) {
      let seen = 0;
      const stage = filter(({ id }) => ++seen && id < most);
      const manifest = await lastValueFrom(
        readRows(events, [input]).pipe(stage).pipe(writeShards(events, { out, version })),
      );
      return [seen, countOf(manifest)];
    }
    expect([await seenWith(undefined, 30), await seenWith(), await seenWith(1)]).toEqual([
      [50, 30],
      [50, 50],
      [50, 50],
    ]);
    folderOf({ 'b.jsonl': linesOf(range(50, 60)) }, input);
    expect([await seenWith(1), await seenWith(1), await seenWith(2, 40)]).toEqual([
      [10, 60],
      [0, 60],
      [60, 40],
    ]);
  });

  test('keeps held-out rows held out through any stream, or refuses', async () => {
    const [train, held] = [range(0, 20), range(15, 25)].map((ids) => [folderOf({ 'a.jsonl': linesOf(ids) })]);
    const write = (rows, options) =>
      lastValueFrom(rows.pipe(writeShards(events, { out: scratch(), ...options })));
    const read = () => readRows(events, train, { test: held });
    const joined = await write(
      concat(
        read(),
        from([
          { id: 24, reason: '' },
          { id: 99, reason: '' },
        ]),
      ),
    );
    expect([joined.rows.test, countOf(joined)]).toEqual([10, 26]);
    await expect(write(concat(from([{ id: 24, reason: '' }]), read()))).rejects.toThrow(
      'Held-out rows must come first',
    );
    await expect(write(read().pipe(map(({ id }) => ({ id, reason: '' }))))).rejects.toThrow(
      'keeps their split',
    );
    const others = defineKind({ name: 'others', columns: { n: 'int32' }, content: ['n'] });
    const asOthers = (change) =>
      lastValueFrom(read().pipe(map(change), writeShards(others, { out: scratch() })));
    expect((await asOthers((row) => ({ ...row, n: row.id }))).rows.test).toBe(10);
    await expect(asOthers(({ id }) => ({ n: id }))).rejects.toThrow('keeps their split');
    await expect(write(concat(read()), { version: 1 })).rejects.toThrow('needs one reader');
    await expect(write(from([{ id: '1' }]))).rejects.toThrow('its "id" is \'1\', which is not int32');
  });

  test('a stage that cannot hold the reader back is an error that names the paced form', async () => {
    // The buffers are never touched, so they take no real memory.
    const rows = readRows(events, [folderOf({ 'a.jsonl': linesOf(range(0, 2000)) })]).pipe(
      map((row) => ({ ...row, bulk: new ArrayBuffer(2 ** 23) })),
      concatMap(async (row) => (await setTimeout(2), row)),
    );
    await expect(lastValueFrom(rows.pipe(writeShards(events, { out: scratch() })))).rejects.toThrow(
      'pacedMap',
    );
  });
});
