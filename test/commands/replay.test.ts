import { useDevice } from '@millrace/tensor';
import { expect, test } from 'vitest';
import { expectSameBits, GRP, testReplay } from '../support/replay-suite.js';

await useDevice({ device: 'cpu' });
testReplay();

test.each([1, 2])('GRP has one recording for batches of any length, %i to an update', async (accumulate) => {
  expect((await expectSameBits({ ...GRP, loop: { accumulate } })).replays).toBe(10);
});
