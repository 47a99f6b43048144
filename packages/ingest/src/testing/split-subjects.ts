// Graphs, tables, images and pairs as subjects of `expectSplitsToFollowContent`.
import { randomFor, readGraph } from '@millrace/core';
import { lastValueFrom } from 'rxjs';
import sharp from 'sharp';
import { convertGraph, convertImages, convertPairs, convertTable } from '../index.js';
import { fixture, npz } from './pairs.js';

const using = (convert, options) => (request) => lastValueFrom(convert({ ...options, ...request }));
const valuesOf = (column) => async (shards, split) => {
  const values = [];
  for (const group of shards.split(split).rowGroups)
    for (const row of await group.read()) values.push([...row[column]].join());
  return values;
};
const noise = (id) => [0, 1].map((column) => randomFor(id, column).below(10_000) / 16);

async function pictureOf([id], random) {
  const image = sharp(
    Uint8Array.from({ length: 24 }, (_, i) => (i ? 9 * i : id)),
    { raw: { width: 4, height: 2, channels: 3 } },
  );
  const [ending, saved] = [
    ['.png', () => image.png()],
    ['.png', () => image.ensureAlpha().png({ compressionLevel: 1 })],
    ['.webp', () => image.webp({ lossless: true })],
  ][random.below(3)];
  return { ending, bytes: await saved().toBuffer(), mayGzip: false, inside: ['cat', 'dog'][id % 2] };
}

export const SUBJECTS = {
  'an undirected graph': {
    mostInFile: 8,
    files: 12,
    fileOf(ids, random) {
      const ends = ids.map((id) =>
        (random.below(2) ? [id % 7, 7 + id] : [7 + id, id % 7]).map((node) => `n${node}`),
      );
      return { ending: '.csv', bytes: ['source,target', ...ends].join('\n') };
    },
    convert: using(convertGraph, { testShare: 0 }),
    async contentsIn(shards, split) {
      const { edges, types } = await readGraph(shards);
      const [{ rows, columns }] = edges[split];
      return [...rows].map((row, i) => [row, columns[i]].map((node) => types[0].ids[node]).sort());
    },
  },
  'a table': {
    mostInFile: 8,
    files: 12,
    fileOf(ids, random) {
      const rows = [['id', 'a', 'b', 'y'], ...ids.map((id) => [random.below(1e6), ...noise(id), id % 3])];
      const lines = random.below(2) ? rows : rows.map((row) => row.toReversed().join('\t'));
      return { ending: '.csv', bytes: lines.join('\n') };
    },
    convert: using(convertTable, { label: 'y' }),
    contentsIn: async (shards, split) => {
      const [a, b] = ['a', 'b'].map((name) => shards.manifest.about.numbers.indexOf(name));
      return (await valuesOf('numbers')(shards, split))
        .map((row) => row.split(','))
        .map((row) => [row[a], row[b]]);
    },
  },
  images: { files: 24, fileOf: pictureOf, convert: using(convertImages), contentsIn: valuesOf('pixels') },
  'pairs of vectors': {
    mostInFile: 4,
    files: 10,
    fileOf: (ids) => ({
      ending: '.npz',
      bytes: npz({ source: ids.map(noise), target: ids.map((id) => [id]) }),
      mayGzip: false,
    }),
    convert: using(convertPairs),
    contentsIn: valuesOf('source'),
  },
  'pairs from images': {
    files: 10,
    fileOf: pictureOf,
    convert: using(convertPairs, {
      threads: 1,
      embedders: {
        source: { model: fixture('pixels.onnx') },
        target: { model: fixture('channels-last.onnx') },
      },
    }),
    contentsIn: valuesOf('source'),
  },
};
