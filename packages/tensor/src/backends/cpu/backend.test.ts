import * as tf from '@tensorflow/tfjs';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { useDevice } from '../../device.js';
import { linear } from '../../ops/linear.js';
import { use, variants } from '../../testing/backends.js';
import { loadVariant } from '../../native/addon.js';
import { BufferPool } from './buffer-pool.js';

describe('pooled buffers', () => {
  beforeEach(() => use(variants[0]));
  const pooled = (value) => tf.fill([64, 64], value);

  test('a slice and a read outlive the tensor that they came from', () => {
    const whole = pooled(3);
    const [slice, read] = [whole.slice(2, 1), whole.dataSync()];
    whole.dispose();
    pooled(5);
    expect(new Set(slice.dataSync())).toEqual(new Set([3]));
    slice.dispose();
    expect(new Set(read)).toEqual(new Set([3]));
  });

  test('freed memory is used again', () => {
    const first = pooled(1);
    const memory = tf.backend().peek(first).buffer;
    first.dispose();
    expect(tf.backend().peek(pooled(2)).buffer).toBe(memory);
  });

  test('memory that lies idle is given up, and memory in steady use is not', () => {
    vi.useFakeTimers();
    const pool = new BufferPool(undefined, false);
    const used = (length) => {
      const { buffer } = pool.take(length);
      pool.retain(buffer);
      pool.release(buffer);
      return buffer;
    };
    const [once, often] = [used(1000), used(5000)];
    for (let second = 0; second < 25; second++) {
      vi.advanceTimersByTime(1000);
      expect(used(5000) === often).toBe(true);
    }
    vi.useRealTimers();
    expect(used(1000) === once).toBe(false);
  });

  test('integers cast to float32 are converted for the kernels', () => {
    const input = tf.tensor([[1, 2]], [1, 2], 'int32').cast('float32');
    expect(linear(input, tf.tensor([[10, 1]])).arraySync()).toEqual([[12]]);
  });
});

test.each(variants)('the %s binding refuses arrays that do not fit', (variant) => {
  const addon = loadVariant(variant);
  const floats = (length) => new Float32Array(length);
  expect(() => addon.addScaled(4, floats(4), floats(4), 1, floats(3))).toThrow('Argument 5 is too short');
  expect(() => addon.addScaled(4, new Int32Array(4), floats(4), 1, floats(4))).toThrow('wrong element type');
  expect(() => addon.addScaled(-1, floats(4), floats(4), 1, floats(4))).toThrow('must be a size');
  expect(() => addon.addScaled(4, floats(4))).toThrow('is missing');
  expect(() => addon.gruForward(2, 2, 1, 1, 1, Int32Array.of(0, 5, 2))).toThrow('must rise');
});

test('a GPU that is not there is an error, not the CPU', async () => {
  await expect(useDevice({ device: 'cuda:99' })).rejects.toThrow('--device cpu');
  expect(await useDevice()).toMatchObject({ name: 'cpu', kernels: 'native' });
});

test('Windows is told of WSL, and not of a compiler', async () => {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  const { kernels, warning } = await useDevice({ device: 'cpu' }).finally(() => platform.mockRestore());
  expect([kernels, warning]).toEqual(['portable', expect.stringMatching(/Windows itself.*wsl --install/)]);
});
