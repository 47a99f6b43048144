import { scratch } from '#support/scratch.js';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, expect, test } from 'vitest';
import { choosePrecision } from './precision.js';
import { runToy, toyModel } from './testing/toy.js';

beforeAll(() => useDevice());

const haveFastBf16 = (hasFastBf16) => Object.assign(tf.backend(), { hasFastBf16 });
const run = (out, steps, { precision, gainsFromBf16 = true } = {}) =>
  runToy(
    out,
    { train: { steps, precision, val_every: 1 }, optimizer: { lr: 0.1 } },
    { model: { ...toyModel(), gainsFromBf16 } },
  );

test.each([
  [true, {}, 'bf16', 'multiplies in bf16'],
  [false, {}, 'float32', /^$/],
  [true, { gainsFromBf16: false }, 'float32', /^$/],
  [true, { precision: 'float32' }, 'float32', /^$/],
  [false, { precision: 'bf16', gainsFromBf16: false }, 'bf16', 'gains nothing'],
])('where bf16 is fast: %j, a run with %j takes %s', async (isFast, options, precision, notice) => {
  haveFastBf16(isFast);
  const { end, said } = await run(scratch(), 1, options);
  expect(end.precision).toBe(precision);
  expect(said).toMatch(notice);
});

test('a run keeps its precision on other hardware, bit for bit, until it is given another', async () => {
  const ends = [];
  for (const isFast of [true, false]) {
    const out = scratch();
    haveFastBf16(isFast);
    const unbroken = await run(scratch(), 4);
    await run(out, 2);
    haveFastBf16(!isFast);
    expect((await run(out, 4)).weights).toEqual(unbroken.weights);
    const precision = isFast ? 'float32' : 'bf16';
    expect((await run(out, 5, { precision })).end.precision).toBe(precision);
    expect((await run(out, 6)).end.precision).toBe(precision);
    ends.push(unbroken.weights);
  }
  expect(ends[0]).not.toEqual(ends[1]);
});

test('auto takes bf16 only if it is fast on every rank', async () => {
  haveFastBf16(true);
  const ranks = { all: async (own) => [own, false] };
  const { precision } = await choosePrecision({ asked: 'auto', model: { gainsFromBf16: true }, ranks });
  expect(precision).toBe('float32');
});
