// Replayed steps on the CUDA stand-in, with pooled memory and work that is deferred as on a card.
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { posing } from '#support/cuda.js';
import { expectSameBits, GRP, LLAMA, run, testReplay } from '#support/replay-suite.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';
import { beforeEachStep } from '../../tools/dist/steps.js';

Object.assign(process.env, posing().env);
await useDevice({ device: 'cuda' });

test('replay takes little more memory than ordinary steps', async () => {
  const trial = {
    ...LLAMA,
    between: (model) => tf.dispose(model.logits(new Int32Array(20), 4)),
    loop: { val_every: 3 },
  };
  await run(trial, { replay: false });
  const before = tf.memory().numBytesInGPUAllocated;
  expect((await run(trial)).replays).toBe(8);
  expect(tf.memory().numBytesInGPUAllocated / before).toBeLessThan(1.1);
});

test('a Llama step is one graph launch and one upload, and reads nothing back', async () => {
  const counted = [];
  const stop = beforeEachStep((step) => [8, 11].includes(step) && counted.push(takeCounters()));
  await run(LLAMA).finally(stop);
  expect(counted[1]).toMatchObject({ graphLaunches: 3, launches: 0, uploads: 3, readBacks: 0 });
});

test('GRP takes ordinary steps', async () => {
  expect(await expectSameBits(GRP)).toMatchObject({
    replays: 0,
    obstacle: expect.stringContaining('lengths'),
  });
});

testReplay();
