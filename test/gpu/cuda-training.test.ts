// Training on the CUDA stand-in, with pooled memory and work that is deferred as on a card.
import { join } from 'node:path';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { posing } from '#support/cuda.js';
import { trainGrp } from '#support/grp-steps.js';
import { scratch } from '#support/scratch.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';
import {
  checkModel,
  command,
  MODEL_CASES,
  MODEL_TOLERANCE,
  prepareCase,
} from '../../tools/dist/gpu/models.js';

Object.assign(process.env, posing().env);
const device = await useDevice({ device: 'cuda' });

test('the device says what it is', () => {
  expect(device).toMatchObject({ name: 'cuda', kernels: 'ptx', standIn: true });
  expect(device.warning).toContain('no GPU but a software stand-in');
});

test.each(Object.keys(MODEL_CASES))(
  "%s has the CPU's losses, a flat tensor count and no fall-back",
  async (name) => {
    const { error, tensors, fallBacks } = await checkModel(name, 'cuda');
    expect(error).toBeLessThan(MODEL_TOLERANCE);
    expect([tensors, fallBacks]).toEqual([Array(3).fill(tensors[0]), 0]);
  },
);

test('a run moves from device to device, and its text is the same on each', async () => {
  const folder = scratch();
  const trainOn = await prepareCase('llama', folder);
  const expected = await trainOn('cpu', 'cpu');
  await trainOn('mixed', 'cpu', 6);
  await trainOn('mixed', 'cuda', 13);
  expect(await trainOn('mixed', 'cpu')).toEqual(expected.map((loss) => expect.closeTo(loss, 3)));
  const predict = (name) => command('predict', join(folder, 'mixed'), '--max-tokens', 20, '--device', name);
  expect(await predict('cuda')).toEqual(await predict('cpu'));
});

test('a run in bf16 resumes on a card that has none', async () => {
  const trainOn = await prepareCase('embedding', scratch());
  await trainOn('moved', 'cpu', 2, '--set', 'train.precision=bf16');
  const losses = await trainOn('moved', 'cuda', 4);
  expect(losses.filter(Number.isFinite)).toHaveLength(5);
});

test('a GRP step is at most 12 launches with clipping, whatever the length of the games', async () => {
  const counts = [];
  for (const rounds of [1, 11, 40]) {
    await useDevice({ device: 'cuda' });
    takeCounters();
    await trainGrp('cuda', rounds, { steps: 1, clip_norm: 1 });
    counts.push(takeCounters().launches);
  }
  expect(counts).toEqual(Array(3).fill(counts[0]));
  expect(counts[0]).toBeGreaterThan(0);
  expect(counts[0]).toBeLessThanOrEqual(12);
});

test('between log lines nothing is read back, waited for or allocated', async () => {
  const counted = [];
  const onStep = (step) => [3, 18].includes(step) && counted.push(takeCounters());
  await trainGrp('cuda', 2, { steps: 20, log_every: 20, val_every: 20, clip_norm: 1 }, { onStep });
  // Each step waits for the one before it, and taking the counters waits twice.
  expect(counted[1]).toMatchObject({ launches: 150, readBacks: 0, allocations: 0, synchronisations: 15 + 2 });
});

test('uploads keep their values when the ring turns under queued work', async () => {
  await useDevice({ device: 'cuda' });
  const firsts = tf.tidy(() =>
    tf.concat(
      Array.from({ length: 40 }, (_, i) =>
        tf.tidy(() => tf.tensor(new Float32Array(300_001).fill(i)).slice(300_000)),
      ),
    ),
  );
  expect([...(await firsts.data())]).toEqual(Array.from({ length: 40 }, (_, i) => i));
});

test('a tensor that the kernels cannot index is refused, and the device goes on', async () => {
  await useDevice({ device: 'cuda' });
  expect(() => tf.fill([2 ** 16, 2 ** 15], 1)).toThrow(/2147483648 values.*train\.batch_size/);
  expect([...(await tf.ones([2]).add(1).data())]).toEqual([2, 2]);
});
