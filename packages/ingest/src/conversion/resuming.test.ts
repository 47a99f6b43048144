// A conversion that was killed, or is given more files, reads only what is missing and ends as a new one would.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { defineKind, openShards, randomFor, toPull } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { lastValueFrom } from 'rxjs';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { convertImages, convertPairs, convertRows, convertTokens } from '../index.js';
import { fixture, npz } from '../testing/pairs.js';
import { idsIn, story, textIn } from '../testing/tokens.js';

const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const sizes = (...values) => Buffer.from(Uint32Array.from(values).buffer).swap32();
const ROWS = 900;
const inFile = (file) => range(file * ROWS, (file + 1) * ROWS);

const events = defineKind({
  name: 'events',
  version: 1,
  columns: { id: 'int32', label: 'int32' },
  content: ['id'],
  parseLine: (line) => JSON.parse(line),
});

async function rowsIn(shards, split) {
  const rows = [];
  for (const group of shards.split(split).rowGroups) {
    const batch = await group.read();
    const columns = batch.schema.fields.map(({ name }) => [...batch.getChild(name)].map(String));
    for (let row = 0; row < group.rows; row++) rows.push(columns.map((column) => column[row]).join());
  }
  return rows.sort();
}

const SUBJECTS = {
  text: {
    convert: convertTokens,
    // A later file brings a character of its own, which moves the ids of the others.
    files: (file) => ({
      [`${file}.jsonl`]: inFile(file)
        .map((id) => JSON.stringify({ text: story(id, 3) + [...'!$%😀"'][file] }))
        .join('\n'),
    }),
    rowsIn: async (shards, split) => (await textIn(shards, split)).split('\n\n').sort(),
  },
  images: {
    convert: convertImages,
    files: (file) => ({
      [`set${file}-images-idx3-ubyte`]: Buffer.concat([sizes(0x803, ROWS, 1, 4), sizes(...inFile(file))]),
      [`set${file}-labels-idx1-ubyte`]: Buffer.concat([
        sizes(0x801, ROWS),
        Uint8Array.from(inFile(file), (id) => id % 3),
      ]),
    }),
    rowsIn,
  },
  pairs: {
    convert: convertPairs,
    files: (file) => ({
      [`${file}.npz`]: npz({
        source: inFile(file).map((id) => [id, 1]),
        target: inFile(file).map((id) => [-id]),
      }),
    }),
    rowsIn,
  },
  events: {
    convert: (options) => convertRows(events, options),
    files: (file) => ({
      [`${file}.jsonl`]: inFile(file)
        .map((id) => JSON.stringify({ id, label: id % 2 }))
        .join('\n'),
    }),
    rowsIn,
  },
};

async function contentsOf(out, read) {
  const shards = await openShards(out);
  const { about, rows, skipped } = shards.manifest;
  return {
    rows,
    skipped,
    encoding: about.encoding,
    train: await read(shards, 'train'),
    val: await read(shards, 'val'),
  };
}

/** Converts, and returns a copy of the folder as a kill would have left it soon after the first part. */
async function killedCopy(conversion, out) {
  let copy;
  for await (const event of toPull(conversion)) {
    const journal = join(out, '.journal');
    if (copy || event.type !== 'progress' || !readdirSync(journal).some((name) => name.startsWith('00000-')))
      continue;
    cpSync(out, (copy = scratch()), { recursive: true, filter: (path) => !path.endsWith('.lock') });
  }
  return copy;
}

describe.each(Object.keys(SUBJECTS))('%s', (name) => {
  const { convert, files, rowsIn: read } = SUBJECTS[name];

  test('are resumed after a kill, and then only an added file is read', async () => {
    const [input, whole] = [folderOf(Object.assign({}, ...range(1, 5).map(files))), scratch()];
    const into = (out) => convert({ inputs: [input], out, threads: 1 });
    const killed = await killedCopy(into(whole), whole);
    expect(existsSync(join(killed, 'manifest.json'))).toBe(false);
    expect((await lastValueFrom(into(killed))).reused).toBeGreaterThanOrEqual(2);
    const manifestIn = (out) => readFileSync(join(out, 'manifest.json'), 'utf8');
    expect(manifestIn(killed)).toBe(manifestIn(whole));
    expect(existsSync(join(killed, '.journal/pending'))).toBe(false);

    folderOf(files(0), input);
    expect((await lastValueFrom(into(killed))).converted).toBe(1);
    const fresh = scratch();
    await lastValueFrom(into(fresh));
    expect(await contentsOf(killed, read)).toEqual(await contentsOf(fresh, read));
  });
});

test('one long document is resumed in its middle, also after the waiting rows were damaged', async () => {
  const random = randomFor('long');
  const text = Buffer.from(
    Uint8Array.from({ length: 800_000 }, (_, i) => (i % 7 ? 97 + random.below(26) : 32)),
  );
  const [input, whole] = [folderOf({ 'a.txt': text }), scratch()];
  const into = (out) => convertTokens({ inputs: [input], out, threads: 1 });
  const [killed, damaged] = [await killedCopy(into(whole), whole), scratch()];
  cpSync(killed, damaged, { recursive: true });
  const waiting = join(damaged, '.journal/pending/gathered');
  for (const name of readdirSync(waiting))
    writeFileSync(join(waiting, name), readFileSync(join(waiting, name)).fill(1, 5000, 5010));
  const { files } = (await openShards(whole)).manifest;
  for (const out of [killed, damaged]) expect((await lastValueFrom(into(out))).manifest.files).toEqual(files);
});

test('a token file that is added before the others leaves the end of the last one to validate', async () => {
  const bin = (from, to) => asBuffer(Uint16Array.from(range(from, to)));
  const [input, out] = [folderOf({ 'b.bin': bin(40, 70), 'c.bin': bin(70, 100) }), scratch()];
  const convert = () => lastValueFrom(convertTokens({ inputs: [input], out, valShare: 0.1 }));
  await convert();
  folderOf({ 'a.bin': bin(0, 40), 'd.bin': bin(70, 100) }, input);
  expect(await convert()).toMatchObject({ reused: 2, manifest: { skipped: { duplicate: 1 } } });
  expect(await idsIn(await openShards(out), 'val')).toEqual(range(90, 100));
});

test('only added images are embedded, with the jittered copies of a new folder', async () => {
  const png = (id) =>
    sharp(
      Uint8Array.from({ length: 24 }, (_, i) => (i ? 9 * i : id)),
      { raw: { width: 4, height: 2, channels: 3 } },
    )
      .png()
      .toBuffer();
  const pictures = async (ids) =>
    Object.fromEntries(await Promise.all(ids.map(async (id) => [`${100 + id}.png`, await png(id % 20)])));
  const [input, used, fresh] = [folderOf(await pictures(range(0, 16))), scratch(), scratch()];
  const embedders = {
    source: { model: fixture('pixels.onnx') },
    target: { model: fixture('channels-last.onnx') },
  };
  const convert = (out) =>
    lastValueFrom(convertPairs({ inputs: [input], out, embedders, jitter: 2, valShare: 0.3, threads: 1 }));
  await convert(used);
  folderOf(await pictures(range(16, 24)), input);
  expect(await convert(used)).toMatchObject({
    reused: 16,
    converted: 8,
    manifest: { skipped: { duplicate: 4 } },
  });
  await convert(fresh);
  expect(await contentsOf(used, rowsIn)).toEqual(await contentsOf(fresh, rowsIn));
});
