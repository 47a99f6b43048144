import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectToSurviveDamage } from '#support/damage.js';
import { scratch } from '#support/scratch.js';
import { unzipSync, zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { encodeSafetensors } from './formats/safetensors.js';
import { StoredTensor, writeTorchFile } from './formats/torch-writer.js';
import { toMortalCheckpoint } from './grp/mortal-checkpoint.js';
import { completeConfig, llamaLayout } from './llama/config.js';
import { toLlama2c } from './llama/llama2c.js';
import { readWeightsFile } from './weights-file.js';
import { sizeOf } from './weights.js';

const pytorch = JSON.parse(readFileSync(new URL('../fixtures/grp.json', import.meta.url), 'utf8'));
const pth = readFileSync(new URL('../fixtures/grp.pth', import.meta.url));
const path = join(scratch(), 'weights');
const read = (bytes) => (writeFileSync(path, bytes), readWeightsFile(path));
const withPickle = (change) => {
  const members = unzipSync(pth);
  return zipSync({ ...members, 'grp/data.pkl': change(members['grp/data.pkl']) }, { level: 0 });
};

test("torch.save's file gives its weights, optimiser state and step", async () => {
  const { step, weights, optimizer } = await read(pth);
  const near = ({ values }) => values.map((value) => expect.closeTo(value, 6));
  expect([step, optimizer.updates['fc.2.bias'], optimizer.tensors.size]).toEqual([3, 3, 32]);
  expect([...weights.get('rnn.weight_ih_l0').values]).toEqual(near(pytorch.weights['rnn.weight_ih_l0']));
  expect([...optimizer.tensors.get('fc.2.bias.exp_avg').values]).toEqual(near(pytorch['fc.2.bias.exp_avg']));
});

test('what we write reads back the same', async () => {
  const state = { ...(await read(pth)), step: 2 ** 32 + 5 };
  expect(await read(toMortalCheckpoint(state))).toEqual(state);
  expect((await read(encodeSafetensors(state.weights))).weights).toEqual(state.weights);
});

test('a pickle that calls anything but a tensor constructor is refused', async () => {
  const calling = withPickle(() =>
    Buffer.from('\x80\x02cbuiltins\nprint\nX\x02\x00\x00\x00hi\x85R.', 'latin1'),
  );
  await expect(read(calling)).rejects.toThrow('holds a builtins.print');
});

test('other files are refused with the cause', async () => {
  const safetensors = encodeSafetensors(new Map([['a', { shape: [2], values: Float32Array.of(1, NaN) }]]));
  await expect(read('')).rejects.toThrow('it is empty');
  await expect(read('some text that is long enough')).rejects.toThrow('neither');
  await expect(read(safetensors)).rejects.toThrow('its a holds a NaN');
  await expect(read(safetensors.subarray(0, -1))).rejects.toThrow('cut short');
  await expect(read(pth.subarray(0, 9000))).rejects.toThrow('cut short');
  await expect(read(zipSync({ 'a/data.pkl': new Uint8Array(1e6) }))).rejects.toThrow('unpacks to more');
  await expect(read(withPickle(() => Buffer.from('\x80\x02}.', 'latin1')))).rejects.toThrow(
    'does not hold a GRP',
  );
});

test('a flipped bit in a stored tensor is noticed', async () => {
  const at = pth.indexOf(Buffer.from(unzipSync(pth)['grp/data/1']));
  await expect(read(pth.with(at + 5, pth[at + 5] ^ 1))).rejects.toThrow('checksum');
});

describe('seeded damage gives weights or a clear error', () => {
  test('in a .pth', () => expectToSurviveDamage(pth, read, { runs: 50 }));

  test('in its pickle', () =>
    expectToSurviveDamage(unzipSync(pth)['grp/data.pkl'], (pickle) => read(withPickle(() => pickle)), {
      runs: 100,
    }));

  test('in safetensors', async () =>
    expectToSurviveDamage(encodeSafetensors((await read(pth)).weights), read, { head: 1200, runs: 100 }));

  test("in llama2.c's model.bin", () => {
    const config = completeConfig({ dim: 4, n_layers: 1, n_heads: 1, vocab_size: 5, max_seq_len: 3 });
    const arrays = [...llamaLayout(config)].map(([name, shape]) => [
      name,
      { shape, values: new Float32Array(sizeOf(shape)) },
    ]);
    return expectToSurviveDamage(Buffer.concat([...toLlama2c(new Map(arrays), config)]), read, { head: 28 });
  });
});

test('a declared size is not believed', async () => {
  const headed = (header, length = header.length) =>
    Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(length)).buffer), Buffer.from(header)]);
  const huge = { a: { dtype: 'F32', shape: [2 ** 20, 2 ** 10], data_offsets: [0, 2 ** 32] } };
  await expect(read(headed(JSON.stringify(huge)))).rejects.toThrow('cut short');
  await expect(read(headed('{}', 2 ** 60))).rejects.toThrow('cut short');
  const tensor = (shape) => writeTorchFile(new StoredTensor(shape, Float32Array.of(1)));
  await expect(read(tensor([2 ** 20, 2 ** 10]))).rejects.toThrow('more than 16 times its size');
  await expect(read(tensor(Array(9).fill(1)))).rejects.toThrow('a tensor is damaged');
  await expect(read(Buffer.from(Int32Array.of(8192, 8192, 200, 8, 8, 9, 9).buffer))).rejects.toThrow(
    'the limit is 2100 million',
  );
  writeFileSync(path, headed('{}', 101e6));
  truncateSync(path, 102e6);
  await expect(readWeightsFile(path)).rejects.toThrow('limit of 100 MB');
  writeFileSync(path, pth);
  truncateSync(path, 2 ** 31);
  await expect(readWeightsFile(path)).rejects.toThrow('limit of 2 GB');
});
