import { tableFromIPC } from 'apache-arrow';
import { expect, test } from 'vitest';
import { encodeParquet } from '../shards/parquet.js';
import { loadParquet } from '../shards/row-group-bytes.js';
import { storedRow } from './columns.js';
import { defineKind, kindOf } from './kind.js';

const columns = { user: 'text', time: 'float64', level: 'uint8', values: 'float32[2]', ids: 'int32[]' };
const events = defineKind({ name: 'events', columns, content: ['user', 'ids', 'values'] });
const row = { user: '\ufeffé\ud800', time: 1.7e12 + 1, level: 255, values: [0.1, -0], ids: [-1, 2, 3] };

test('rows come back from Parquet with their values and their content, by the manifest alone', () => {
  const rows = [row, { ...row, user: '', ids: [] }].map((each) => ({
    ...storedRow(columns, each),
    source: 'a',
  }));
  const { bytes } = encodeParquet([events.toArrow(rows)], 2);
  const [batch] = tableFromIPC(loadParquet().readParquet(bytes).intoIPCStream()).batches;
  const kind = kindOf({ manifest: { kind: 'events', about: { columns, content: events.content } } });
  const read = [0, 1].map(kind.view(batch));
  expect(read).toEqual(rows);
  expect(read[0]).toMatchObject({ time: row.time, values: Float32Array.of(0.1, 0) });
  expect(read.map(kind.contentOf)).toEqual(rows.map(events.contentOf));
});

test('content is the named columns, and no others', () => {
  const contentOf = (changes) => events.contentOf(storedRow(columns, { ...row, ...changes }));
  expect(contentOf({ level: 0, values: [Math.fround(0.1), 0] })).toEqual(contentOf({}));
  expect(contentOf({ ids: [-1, 2, 3, 0] })).not.toEqual(contentOf({}));
});

test.each([
  { user: 1 },
  { time: '1' },
  { time: NaN },
  { level: 256 },
  { values: [1] },
  { values: [1, 1e39] },
  { ids: [0.5] },
  { ids: undefined },
])('a row with %o is refused by its column', (changes) =>
  expect(() => storedRow(columns, { ...row, ...changes })).toThrow(`its "${Object.keys(changes)[0]}" is`),
);

test.each([
  [{ name: 'table' }, 'a built-in kind'],
  [{ parseLine: async () => row }, 'is async'],
  [{ content: undefined }, 'it needs'],
  [{ content: ['users'] }, '"users" is not among'],
  [{ columns: { user: 'string' } }, 'the type "string" of "user"'],
  [{ columns: { source: 'text' } }, '"source" is taken'],
])('a definition with %o is refused', (changes, cause) => {
  expect(() => defineKind({ name: 'events', columns, content: ['user'], ...changes })).toThrow(cause);
});
