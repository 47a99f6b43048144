import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { UserError } from '@millrace/core';
import fc from 'fast-check';
import { unzipSync, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { encodeSafetensors } from './formats/safetensors.js';
import { toMortalCheckpoint } from './grp/mortal-checkpoint.js';
import { readWeightsFile } from './weights-file.js';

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

test('a changed byte gives weights or a clear error', async () => {
  const safetensors = encodeSafetensors((await read(pth)).weights);
  const check = async (at, byte) => {
    for (const bytes of [
      withPickle((pickle) => pickle.with(at % pickle.length, byte)),
      safetensors.with(at % 1200, byte),
    ]) {
      await read(bytes).catch((error) => expect(error).toBeInstanceOf(UserError));
    }
  };
  await fc.assert(fc.asyncProperty(fc.nat(1e6), fc.nat(255), check), { seed: 1, numRuns: 300 });
});
