// TensorFlow.js's stock kernels on the CUDA stand-in, beside tfjs's JavaScript. Every tensor is an allocation of its
// own here, so a step past its end or a read of what was never written is caught.
import { useDevice } from '@millrace/tensor';
import { timingScript } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, expect, test, vi } from 'vitest';
import { posing } from '#support/cuda.js';
import {
  callsOf,
  expectAgreeing,
  KERNEL_NAMES,
  run,
  runNatively,
} from '../../packages/tensor/src/testing/stock-agreement.js';
import { seeded } from '../../packages/tensor/src/testing/stock-draws.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';

Object.assign(process.env, posing({}, { MILLRACE_CUDA_POOL: '0' }).env);

let cuda;
beforeAll(async () => {
  await useDevice({ device: 'cuda' });
  cuda = tf.getBackend();
});

test.each(KERNEL_NAMES)("%s agrees with tfjs's JavaScript", async (name) => {
  const calls = callsOf(name, 30, 1, 10_000);
  await useDevice({ device: 'cpu', kernels: 'portable' });
  const expected = run(calls);
  await tf.setBackend(cuda);
  expectAgreeing(name, calls, runNatively(name, calls, timingScript), expected);
});

test.each(['spatialDropout1d', 'alphaDropout', 'gaussianDropout', 'gaussianNoise'])(
  "%s draws the CPU's values, and reads nothing back",
  async (name) => {
    function drawn() {
      const random = vi.spyOn(Math, 'random').mockImplementation(seeded(1));
      const output = tf.layers[name]({ rate: 0.3, stddev: 2 }).apply(tf.fill([7, 9, 11], 1), {
        training: true,
      });
      random.mockRestore();
      return output;
    }
    await useDevice({ device: 'cpu' });
    const expected = drawn().dataSync();
    await tf.setBackend(cuda);
    takeCounters();
    const output = drawn();
    expect(takeCounters().readBacks).toBe(0);
    tf.test_util.expectArraysClose(output.dataSync(), expected, 1e-4);
  },
);

test("strings and complex numbers are left to tfjs's JavaScript", async () => {
  const words = () => tf.tensor(['a', 'é', '', 'd'], [2, 2]);
  const complex = () => tf.complex(tf.tensor([1, 2, 3, 4], [2, 2]), tf.tensor([5, 6, 7, 8], [2, 2]));
  const compute = () =>
    [
      ...[words, complex].flatMap((x) => [x().reshape([4]), x().clone(), tf.concat([x(), x()], 1)]),
      words().slice(1).tile([1, 2]),
      words().equal('d'),
      complex().mul(complex()).add(complex()).abs(),
      tf.real(tf.spectral.rfft(tf.range(0, 4).square())),
    ].map((tensor) => [tensor.dtype, tensor.shape, [...tensor.dataSync()]]);
  await useDevice({ device: 'cpu', kernels: 'portable' });
  const expected = compute();
  await useDevice({ device: 'cpu' });
  expect(compute()).toEqual(expected);
  await tf.setBackend(cuda);
  expect(compute()).toEqual(expected);
});
