import * as tf from '@tensorflow/tfjs';
import { beforeEach, expect, test } from 'vitest';
import { expectAgreement, noise, toTensor, trace, use, variants } from '../testing/backends.js';
import { backpropagate, recomputed } from './backpropagate.js';
import { dropout } from './dropout.js';
import { addLinear, projections } from './projections.js';
import { rmsNorm } from './rms-norm.js';
import { swiglu } from './swiglu.js';

beforeEach(() => use(variants[0]));

const SHAPES = [[300, 7], [7], [11, 7], [11, 7], [7, 11]];
const tensors = () => SHAPES.map((shape, seed) => toTensor(noise(shape, seed)));
const valuesOf = (all) => all.map((tensor) => tensor?.dataSync());

function block(x, gain, gate, up, down) {
  const gated = swiglu(...projections(rmsNorm(x, gain), [gate, up]));
  return addLinear(x, dropout(gated, { rate: 0.2, seed: 3 }), down).tanh();
}

function deep([x, ...weights], layer = (input) => block(input, ...weights)) {
  for (let i = 0; i < 8; i++) x = tf.tidy(() => layer(x));
  return x.square().mean();
}

/** The most bytes that tensors held beyond those at the start. */
function peakOf(work) {
  const [engine, start] = [tf.engine(), tf.memory().numBytes];
  const track = engine.trackTensor;
  let peak = 0;
  const live = new Map();
  engine.trackTensor = function (tensor, backend) {
    live.set(tensor.dataId, 4 * tensor.size);
    const held = [...live].filter(([dataId]) => tf.backend().refCount(dataId) > 0);
    peak = Math.max(
      peak,
      held.reduce((all, [, bytes]) => all + bytes, 0),
    );
    return track.call(this, tensor, backend);
  };
  tf.tidy(() => void work());
  delete engine.trackTensor;
  expect(tf.memory().numBytes).toBe(start);
  return peak;
}

test("it gives tfjs's gradients to the last bit in less memory, and recomputing needs less again", () => {
  const inputs = tensors();
  const weights = inputs.slice(1);
  const again = (x) => recomputed((input) => block(input, ...weights), x, weights);
  const ways = [
    () => tf.grads((...all) => deep(all))(inputs),
    () => backpropagate(() => deep(inputs), inputs),
    () => backpropagate(() => deep(inputs, again), inputs),
    () => tf.grads(() => deep(inputs, again))(inputs),
  ];
  const [expected, ...others] = ways.map((way) => tf.tidy(() => valuesOf(way())));
  for (const gradients of others) expect(gradients).toEqual(expected);
  const [stock, plain, least] = ways.map(peakOf);
  expect(plain).toBeLessThan(0.8 * stock);
  expect(least).toBeLessThan(0.4 * plain);
});

test('an input that is not used has no gradient, and one that a gradient function hands on is not disposed of', () => {
  const [x, unused, outside] = [tf.tensor([1, 2]), tf.tensor([3]), tf.tensor([5, 7])];
  const handsOn = tf.customGrad((a) => ({ value: a.mul(1), gradFunc: (dy) => dy }));
  const constant = tf.customGrad((a) => ({ value: a.mul(1), gradFunc: () => outside }));
  const [gradient, none] = backpropagate(() => handsOn(x).add(constant(x)).add(x).sum(), [x, unused]);
  expect([gradient.arraySync(), none, outside.arraySync()]).toEqual([[7, 9], undefined, [5, 7]]);
});

test('a gradient inside the loss is differentiated too', () => {
  const x = tf.tensor([2]);
  const [gradient] = backpropagate(
    () =>
      tf
        .grad((a) => a.pow(3).sum())(x)
        .sum(),
    [x],
  );
  expect(gradient.arraySync()).toEqual([12]);
});

test('a failure on the way forward or back leaves no tensor and no tape', () => {
  const x = tf.tensor([1, 2]);
  const before = tf.memory().numTensors;
  const failing = () => x.square().add(tf.ones([3]));
  expect(() => backpropagate(failing, [x])).toThrow('broadcast');
  const squares = () => tf.topk(x.square()).values.exp().sum();
  expect(() => backpropagate(squares, [x])).toThrow('TopK has no gradient');
  expect([tf.memory().numTensors, tf.engine().isTapeOn()]).toEqual([before, false]);
});

test('joined projections and a residual agree with plain products, also when an output is not used', async () => {
  const inputs = SHAPES.map((shape, seed) => noise(shape, seed));
  await expectAgreement(() => trace(block, inputs));
  const [x, , gate, up] = inputs;
  await expectAgreement(() => trace((a, b, c) => projections(a, [b, c])[1].add(b.sum()), [x, gate, up]));
});
