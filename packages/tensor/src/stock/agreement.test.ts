import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { use, variants } from '../testing/backends.js';
import { KERNEL_NAMES } from '../testing/stock-agreement.js';
import { expectSoundOnCpu } from '../testing/stock-on-cpu.js';
import { STOCK_KERNELS } from './register.js';

test('every stock kernel has cases', () => {
  expect(KERNEL_NAMES.toSorted()).toEqual(Object.keys(STOCK_KERNELS).toSorted());
});

test.each(KERNEL_NAMES)("%s agrees with tfjs's JavaScript, on any number of threads", (name) =>
  expectSoundOnCpu(name, { small: 30, large: 1 }),
);

test("a strided slice that drops an axis keeps the others' steps, which tfjs's JavaScript does not", async () => {
  await use(variants[0]);
  // x[::2, 1, ::-1] in NumPy.
  const slice = tf.stridedSlice(
    tf.range(0, 18).reshape([3, 2, 3]),
    [0, 1, 0],
    [0, 2, 0],
    [2, 1, -1],
    5,
    5,
    0,
    0,
    2,
  );
  expect(slice.arraySync()).toEqual([
    [5, 4, 3],
    [17, 16, 15],
  ]);
});

test("a product broadcasts any of its outer axes, which tfjs's JavaScript does not", async () => {
  await use(variants[0]);
  const product = tf.matMul(tf.tensor([1, 2], [2, 1, 1, 1]), tf.tensor([1, 10, 100], [3, 1, 1]));
  expect([...product.dataSync()]).toEqual([1, 10, 100, 2, 20, 200]);
});
