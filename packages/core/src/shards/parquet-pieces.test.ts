import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { RecordBatch } from 'apache-arrow';
import { expect, test } from 'vitest';
import { numbers } from '../shards/arrow-columns.js';
import { UserError } from '../errors.js';
import { parquetPieces } from './parquet-pieces.js';
import { describeParquet, streamParquet } from './parquet.js';

async function* counting(batches, onBatch = () => {}) {
  for (let i = 0; i < batches; i++) {
    onBatch(i);
    yield new RecordBatch({ n: numbers(new Int32Array(700).map((_, at) => 700 * i + at)) });
  }
}

test('batches that do not divide the row groups come back in order', async () => {
  const path = join(scratch(), 'rows.parquet');
  await writeFile(path, parquetPieces(counting(5), 1000));
  expect((await describeParquet(path)).groupBytes).toHaveLength(4);
  const read = [];
  for await (const batch of streamParquet(path, 999)) read.push(...batch.getChild('n').toArray());
  expect(read).toEqual([...Array(3500).keys()]);
});

test('an error in the rows comes out as it is', async () => {
  const error = new UserError('a bad input');
  const failing = counting(5, (i) => {
    if (i === 3) throw error;
  });
  await expect(writeFile(join(scratch(), 'x'), parquetPieces(failing, 1000))).rejects.toBe(error);
});
