// Which vectors go together, from which formats, and that held-out ones are not trained on.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf } from '#support/scratch.js';
import { encodeParquet, fixedLists, numbers, texts } from '@millrace/core/internal';
import { RecordBatch } from 'apache-arrow';
import { zipSync } from 'fflate';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { converted, fixture, npy, npz, refused } from '../testing/pairs.js';

const ROWS = [...Array(20).keys()];
const sourceOf = (i) => [i + 0.5, 0, -i / 4];
const targetOf = (i) => [2 * i + 0.25, 1.5];
const [SOURCES, TARGETS] = [sourceOf, targetOf].map((vectorOf) => ROWS.map(vectorOf));
const pairsIn = (rows) => rows.map(({ source, target }) => [...source, ...target].join());
const expected = (rows) => rows.map((i) => [...sourceOf(i), ...targetOf(i)].join());
/** The files' paths, in order. */
function named(files) {
  const folder = folderOf(files);
  return Object.keys(files).map((name) => join(folder, name));
}

function safetensors(tensors, dtype = 'F32') {
  const [header, parts] = [{ __metadata__: { format: 'pt' } }, []];
  let end = 0;
  for (const [name, rows] of Object.entries(tensors)) {
    const floats = Float32Array.from(rows.flat());
    const { buffer } = {
      F32: floats,
      F64: new Float64Array(floats),
      BF16: new Uint16Array(floats.buffer).filter((_, i) => i % 2),
    }[dtype];
    header[name] = {
      dtype,
      shape: [rows.length, rows[0].length],
      data_offsets: [end, (end += buffer.byteLength)],
    };
    parts.push(Buffer.from(buffer));
  }
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, ...parts]);
}
const fvecs = (rows) =>
  Buffer.concat(
    rows.flatMap((row) =>
      [Int32Array.of(row.length), Float32Array.from(row)].map(({ buffer }) => Buffer.from(buffer)),
    ),
  );

describe('formats', () => {
  const both = (ending, write) => ({
    [`source${ending}`]: write(SOURCES),
    [`target${ending}`]: write(TARGETS),
  });
  test.each([
    ['one .npz', { 'pairs.npz': npz({ target: TARGETS, source: SOURCES }) }],
    [
      'an .npz of other names',
      { 'pairs.npz': npz({ arr_0: SOURCES, arr_1: TARGETS }) },
      { columns: { source: 'arr_0', target: 'arr_1' } },
    ],
    ['two .npz', both('.npz', (rows) => npz({ x: rows }))],
    [
      'one safetensors file',
      { 'pairs.safetensors': safetensors({ source: SOURCES, target: TARGETS }, 'F64') },
    ],
    ['two safetensors files', both('.safetensors', (embeddings) => safetensors({ embeddings }))],
    ['bfloat16', both('.safetensors', (embeddings) => safetensors({ embeddings }, 'BF16'))],
    ['.fvecs', both('.fvecs', fvecs)],
    [
      "np.savetxt's CSV",
      both('.csv', (rows) => rows.map((row) => row.map((value) => value.toExponential(18))).join('\n')),
    ],
    [
      "pandas's CSV",
      both('.csv.gz', (rows) =>
        gzipSync(
          [['', 'id', ...rows[0].keys(), 'class'], ...rows.map((row, i) => [i, 7 * i, ...row, i % 3])].join(
            '\n',
          ),
        ),
      ),
    ],
    [
      'decimal commas',
      both('.csv', (rows) => rows.map((row) => row.join(';').replaceAll('.', ',')).join('\r\n')),
    ],
    [
      'lists in CSV',
      both('.csv', (rows) =>
        ['text,embedding', ...rows.map((row, i) => `text ${i},"[${row.join(', ')}]"`)].join('\n'),
      ),
    ],
    [
      'UTF-16',
      both('.tsv', (rows) => Buffer.from(rows.map((row) => row.join('\t')).join('\n'), 'utf16le')),
      { encoding: 'utf-16le' },
    ],
  ])('%s gives the pairs, named or in a folder', async (_, files, options) => {
    for (const inputs of [named(files), [folderOf(files)]])
      expect(pairsIn((await converted(inputs, options)).train)).toEqual(expected(ROWS));
  });

  test('a CSV beside .npy files is not taken for vectors', async () => {
    const { manifest } = await converted([folderOf({ ...both('.npy', npy), 'source.csv': 'about,them' })]);
    expect([manifest.rows.train, manifest.skipped]).toEqual([20, { unrelated: 1 }]);
  });

  test.each([
    [
      'a.npz',
      npz({ x: SOURCES, y: TARGETS }),
      'choose the vectors with --source-column. Its arrays of numbers are x, y',
    ],
    ['a.npz', npz({ x: SOURCES }).subarray(0, 60), 'a.npz cannot be read as .npz'],
    ['a.safetensors', safetensors({ x: SOURCES }).subarray(0, -1), 'lacks some of its 20 rows'],
    ['a.safetensors', safetensors({ x: SOURCES }).subarray(0, 20), 'header cannot be read'],
    ['a.fvecs', fvecs([[1, 2, 3], [1], [2]]), 'not all of one width'],
    ['a.csv', SOURCES.join('\n').replace('3.5', '3.S'), 'line 4: "3.S" is not a number'],
    ['a.csv', SOURCES.join('\n').replace('3.5', ''), 'value 0 of row 3 (counting from 0) is NaN or missing'],
    ['a.csv', SOURCES.with(3, ['failed']).join('\n'), 'a.csv:4: it is a note'],
  ])('%s is refused: %#', async (name, content, cause) => {
    const [path] = named({ [name]: content });
    expect(await refused([path, path])).toContain(cause);
  });
});

describe('ids', () => {
  const SHUFFLED = ROWS.map((i) => (7 * i + 3) % 20);
  const doc = (i) => `doc${i}`;
  /** Each of `columns` gives a row's value from its id and its place. */
  function parquet(vectorOf, rows, columns = { id: doc }) {
    const vectors = fixedLists(Float32Array.from(rows.flatMap(vectorOf)), vectorOf(0).length);
    const others = Object.entries(columns).map(([name, valueOf]) => {
      const values = rows.map(valueOf);
      return [name, typeof values[0] === 'string' ? texts(values) : numbers(Int32Array.from(values))];
    });
    return encodeParquet([new RecordBatch({ ...Object.fromEntries(others), embedding: vectors })], 7).bytes;
  }
  const files = (rows, ours, theirs = ours) =>
    named({ 'a.parquet': parquet(sourceOf, ROWS, ours), 'b.parquet': parquet(targetOf, rows, theirs) });
  function textArray(values) {
    const header =
      `\x93NUMPY\x01\x00v\x00{'descr': '<U5', 'fortran_order': False, 'shape': (${values.length},), }`.padEnd(
        127,
      );
    const points = Uint32Array.from(
      values.flatMap((value) => [...value.padEnd(5, '\0')].map((letter) => letter.codePointAt(0))),
    );
    return Buffer.concat([Buffer.from(`${header}\n`, 'latin1'), Buffer.from(points.buffer)]);
  }

  test.each([
    ['of text', files(SHUFFLED)],
    ['under two names', files(SHUFFLED, { id: (i) => i }, { doc_id: (i) => i })],
    ['under any name', files(SHUFFLED, { model: () => 'a', path: doc }, { model: () => 'b', path: doc })],
    ["beside pandas's index", files(SHUFFLED, { __index_level_0__: (_, place) => place, id: doc })],
    [
      'in CSV',
      named({
        'a.parquet': parquet(sourceOf, ROWS),
        'b.csv': ['id,x,y', ...SHUFFLED.map((i) => [doc(i), ...targetOf(i)])].join('\n'),
      }),
    ],
    [
      'in .npz',
      named({
        'a.parquet': parquet(sourceOf, ROWS),
        'b.npz': npz({ id: textArray(SHUFFLED.map(doc)), x: SHUFFLED.map(targetOf) }),
      }),
    ],
  ])('%s pair rows that are in another order', async (_, inputs) => {
    const { train, manifest } = await converted(inputs);
    expect(pairsIn(train)).toEqual(expected(ROWS));
    expect(manifest.about.notes.join()).toMatch(/paired by "(id|path)"/);
  });

  test('rows without a partner are counted', async () => {
    const { train, manifest } = await converted(files([99, ...SHUFFLED.filter((i) => i >= 5)]));
    expect(pairsIn(train)).toEqual(expected(ROWS.slice(5)));
    expect(manifest.about.notes.join()).toMatch(
      /a.parquet: 5 of its 20 rows have no partner.*b.parquet: 1 of its 16/,
    );
  });

  test.each([
    [files(ROWS, { id: doc }, { id: (i) => `other${i}` }), 'have no value of "id" in common', 'position'],
    [files(ROWS, { id: (i) => i % 2 }, { id: (i) => i % 3 }), 'whose values repeat', 'position'],
    [
      files(SHUFFLED, { id: (_, place) => place, path: doc }),
      'in one way by "id" and in another by "path"',
      'path',
    ],
  ])('that leave it open need --pair-by: %#', async (inputs, cause, pairBy) => {
    expect(await refused(inputs)).toMatch(new RegExp(`${cause}.*--pair-by`));
    expect(pairsIn((await converted(inputs, { pairBy })).train)).toEqual(expected(ROWS));
  });
});

test('pairs that are also held out are not trained on', async () => {
  const side = (split, rows, vectorOf) => ({
    [`${split}-source.npy`]: npy(rows.map(vectorOf)),
    [`${split}-target.npy`]: npy(rows.map(targetOf)),
  });
  const withMinusZero = (i) => sourceOf(i).with(1, -0);
  const files = {
    ...side('train', ROWS, sourceOf),
    ...side('val', ROWS.slice(12), withMinusZero),
    ...side('test', ROWS.slice(18), sourceOf),
  };
  const { train, val, test, manifest } = await converted([folderOf(files)]);
  expect([train, val, test].map(pairsIn)).toEqual(
    [ROWS.slice(0, 12), ROWS.slice(12, 18), ROWS.slice(18)].map(expected),
  );
  expect(manifest.skipped).toEqual({ duplicate: 10 });
});

test.each([0.001, 0.999])(
  'at a share of %f the same pair is alone in its split, in any order',
  async (valShare) => {
    const splitsOf = async (rows) => {
      const { train, val } = await converted(
        named({ 'a.npy': npy(rows.map(sourceOf)), 'b.npy': npy(rows.map(targetOf)) }),
        { valShare },
      );
      return [train, val].map((split) => pairsIn(split).sort());
    };
    const splits = await splitsOf(ROWS);
    expect(splits.map(({ length }) => length)).toEqual(valShare < 0.5 ? [19, 1] : [1, 19]);
    expect(await splitsOf(ROWS.toReversed())).toEqual(splits);
  },
);

describe('images', async () => {
  const picture = (shade) =>
    sharp({ create: { width: 4, height: 2, channels: 3, background: { r: shade, g: 0, b: 0 } } });
  const files = {
    'train/a.png': await picture(1).png().toBuffer(),
    'train/b.png': await picture(2).png().toBuffer(),
    'val/b.webp': await picture(2).webp({ lossless: true }).toBuffer(),
  };
  const through = (source) => ({
    embedders: {
      source: { model: fixture('means.onnx'), ...source },
      target: { model: fixture('channels-last.onnx') },
    },
  });

  test("an archive's folders choose the split, and a picture that is held out in other bytes does not train", async () => {
    const { train, val } = await converted(named({ 'photos.zip': zipSync(files) }), {
      ...through(),
      jitter: 1,
    });
    expect([train, val].map((rows) => rows.map(({ origin }) => origin.split('.zip/')[1]))).toEqual([
      ['train/a.png', 'train/a.png'],
      ['val/b.webp'],
    ]);
  });

  test('what was assumed of an embedder is said', async () => {
    const notesOf = async (source) =>
      (await converted([folderOf(files)], through(source))).manifest.about.notes;
    const [source, target] = await notesOf();
    expect(source).toMatch(
      /112x112 RGB pixels from 0 to 255, less 127.5 and divided by 127.5. Assumed: .*--source-scaling.*--source-size/,
    );
    expect(target).toBe('The target embedder gets 4x2 RGB pixels from 0 to 255, less 0 and divided by 1.');
    expect((await notesOf({ scaling: 'caffe', size: [8] }))[0]).toMatch(
      /8x8 BGR .* less 104, 117, 123 and divided by 1.$/,
    );
  });
});
