import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratch } from '#support/scratch.js';
import { npyHeader } from '@millrace/ingest';
import { openSourceVectors } from '@millrace/ingest/internal';
import { claimOutput, embedding, loadModel } from '@millrace/recipes';
import { describe, expect, test } from 'vitest';
import { present } from './predictions.js';

const folder = scratch();
const written = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));

describe('predict', async () => {
  const fixture = (name) => fileURLToPath(new URL(`../../../models/fixtures/${name}`, import.meta.url));
  const { sources, crossface } = JSON.parse(readFileSync(fixture('embedding.json'), 'utf8'));
  const npy = (name, shape, values) =>
    written(name, Buffer.concat([npyHeader(shape), Buffer.from(Float32Array.from(values).buffer)]));
  const model = await loadModel(embedding, { weights: fixture('crossface.ckpt') });
  const input = npy('in.npy', sources.shape, sources.values);
  const expected = crossface.output.values.map((value) => expect.closeTo(value, 5));
  const predict = async (inputs, out) =>
    present(model, { inputs, out: out && (await claimOutput(out, { command: 'predict' })) });

  test("prints PyTorch's vectors, and writes the same in each format", async () => {
    expect((await predict([input])).json.vectors.flat()).toEqual(expected);
    for (const out of ['out.npy', 'new/out.PARQUET'].map((name) => join(folder, name))) {
      expect((await predict([input, input], out)).json).toEqual({ out, rows: 14, width: 5 });
      const [file] = (await openSourceVectors([out], {})).files;
      const read = [];
      for await (const block of file.blocks(99)) read.push(...block);
      expect(read).toEqual([...expected, ...expected]);
    }
    await predict([input], join(folder, 'out.csv'));
    expect(readFileSync(join(folder, 'out.csv'), 'utf8').trim().split(/[,\n]/).map(Number)).toEqual(expected);
  });

  test('refuses what does not fit, and then writes nothing', async () => {
    const out = join(folder, 'none.npy');
    await expect(predict([npy('five.npy', [1, 5], Array(5).fill(1))], out)).rejects.toThrow(
      'five.npy holds vectors of width 5',
    );
    await expect(predict([input, npy('nan.npy', [1, 6], Array(6).fill(NaN))], out)).rejects.toThrow(
      'nan.npy: value 0',
    );
    await expect(predict([], out)).rejects.toThrow('nothing to convert');
    await expect(predict([input], 'out.txt')).rejects.toThrow('must end in .npy');
    expect(existsSync(out)).toBe(false);
  });
});
