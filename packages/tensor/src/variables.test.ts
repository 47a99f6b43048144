// An update is written in place, and must look as if it were not.
import * as tf from '@tensorflow/tfjs';
import { beforeEach, expect, test } from 'vitest';
import { sgdUpdate } from './ops/update.js';
import { use, variants } from './testing/backends.js';
import { ownVariable } from './variables.js';

beforeEach(() => use(variants[0]));

const RULE = {
  gradientScale: 1,
  gradientLimit: Infinity,
  coupledDecay: 0,
  rate: 1,
  momentum: 0,
  gain: 1,
  nesterov: false,
};
const stepDown = (weights) => sgdUpdate([{ weights, gradient: tf.onesLike(weights), state: [], rule: RULE }]);
const valuesIn = (tensor) => [...new Set(tensor.dataSync())];

test.each([4, 4000])('nothing that shared a variable of %i values follows its update', (size) => {
  const array = new Float32Array(size).fill(5);
  const source = tf.tensor(array);
  const [weights, twin] = [tf.variable(source), tf.variable(source)];
  stepDown(weights);
  const sharers = [
    weights.clone(),
    tf.variable(weights),
    weights.reshape([2, -1]),
    weights.slice(0, 2),
    tf.unique(weights).values,
  ];
  stepDown(weights);
  stepDown(weights);
  expect([[...new Set(array)], ...[source, twin, weights].map(valuesIn)]).toEqual([[5], [5], [5], [2]]);
  expect(sharers.map(valuesIn)).toEqual(Array(sharers.length).fill([4]));
});

test("the array that a variable's tensor was made of stays as it is", () => {
  const array = Float32Array.of(5, 5);
  stepDown(tf.tidy(() => tf.variable(tf.tensor(array))));
  expect([...array]).toEqual([5, 5]);
});

test('a target network keeps the weights that it was given', () => {
  const [net, target] = [0, 1].map(() =>
    tf.sequential({ layers: [tf.layers.dense({ units: 3, inputShape: [2], kernelInitializer: 'ones' })] }),
  );
  const [kernel] = net.getWeights();
  stepDown(kernel);
  target.setWeights(net.getWeights());
  stepDown(kernel);
  expect([kernel, target.getWeights()[0]].map(valuesIn)).toEqual([[-1], [0]]);
});

test('a variable that shares nothing is not copied', () => {
  const weights = ownVariable(new Float32Array(4), [4]);
  const { dataId } = weights;
  stepDown(weights);
  expect(weights.dataId).toBe(dataId);
});
