import { tableFromArrays } from 'apache-arrow';
import { expect, test } from 'vitest';
import { scratchFile } from '#support/scratch.js';
import { DecodingThread } from './decoding-thread.js';
import { encodeParquet, readRowGroup } from './parquet.js';

test('a thread gives the row group asked for, and after a failure refuses at once', async () => {
  const { batches } = tableFromArrays({ a: Int32Array.of(1, 2, 3, 4, 5), b: Int32Array.of(6, 7, 8, 9, 0) });
  const place = { path: scratchFile('part.parquet', encodeParquet(batches, 3).bytes), index: 1, rows: 2 };
  const thread = new DecodingThread();
  const batch = await readRowGroup({ ...place, columns: ['b'] }, thread);
  expect(batch.toArray().map((row) => row.toJSON())).toEqual([{ b: 9 }, { b: 0 }]);
  await expect(readRowGroup({ ...place, path: `${place.path}.missing` }, thread)).rejects.toThrow();
  await expect(readRowGroup(place, thread)).rejects.toThrow('aborted');
});
