import { readFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { backends, expectAgreement, expectClose, noise, toTensor, trace, use } from '../testing/backends.js';
import { ownVariable } from '../variables.js';
import { accuracy, crossEntropy } from './cross-entropy.js';
import { packedGru } from './gru.js';
import { gruScores } from './gru-classifier.js';
import { linear } from './linear.js';
import { adamUpdate, clipFactor, sgdUpdate } from './update.js';

const pytorch = JSON.parse(readFileSync(new URL('../../fixtures/pytorch.json', import.meta.url), 'utf8'));

const size = (max, min = 1) => fc.integer({ min, max });
const forAll = (cases, numRuns, examples, check) =>
  fc.assert(fc.asyncProperty(fc.tuple(...cases), check), {
    seed: 1,
    numRuns,
    endOnFailure: true,
    examples: examples.map((example) => [example]),
  });

const offsetsOf = (lengths) =>
  Int32Array.from(lengths.reduce((ends, length) => [...ends, ends.at(-1) + length], [0]));

const layersOf = (weights) =>
  Array.from({ length: weights.length / 4 }, (_, layer) => {
    const [inputWeight, hiddenWeight, inputBias, hiddenBias] = weights.slice(4 * layer);
    return { inputWeight, hiddenWeight, inputBias, hiddenBias };
  });

const gruOver =
  (lengths) =>
  (input, ...weights) =>
    packedGru(input, offsetsOf(lengths), layersOf(weights));

const gruShapes = (width, hidden, layers) =>
  Array.from({ length: layers }, (_, layer) => [
    [3 * hidden, layer ? hidden : width],
    [3 * hidden, hidden],
    [3 * hidden],
    [3 * hidden],
  ]).flat();

describe.each(backends)('%s', (backend) => {
  test.each([
    ['linear', (x, weight, bias) => linear(x, weight, { bias, activation: 'relu' })],
    ['crossEntropy', (logits) => crossEntropy(logits, Int32Array.from(pytorch.crossEntropy.labels))],
    ['gru', gruOver(pytorch.gru.lengths)],
  ])("%s gives PyTorch's output and gradients", async (name, operation) => {
    await use(backend);
    const { inputs, output, seed, gradients } = pytorch[name];
    const expected = [output, ...gradients].map(({ values }) => values);
    expectClose(
      trace(operation, inputs, () => seed),
      expected,
      1e-5,
    );
  });

  test('with every label ignored the loss is NaN and the gradient zero', async () => {
    await use(backend);
    const [loss, gradient] = trace(
      (logits) => crossEntropy(logits, Int32Array.of(-100, -100)),
      [noise([2, 3], 1)],
    );
    expect(loss[0]).toBeNaN();
    expect([...gradient].map(Math.abs)).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test('extreme logits give the exact loss, and a NaN is not hidden', async () => {
    await use(backend);
    const lossOf = (row) => crossEntropy(linear(tf.tensor([row]), tf.eye(2)), Int32Array.of(1)).arraySync();
    expect(lossOf([1000, -1000])).toBe(2000);
    expect(lossOf([NaN, 0])).toBeNaN();
    expect(linear(tf.tensor([[NaN]]), tf.eye(1), { activation: 'relu' }).dataSync()[0]).toBeNaN();
  });

  test('a tie counts for the first class only', async () => {
    await use(backend);
    expect(accuracy(tf.ones([5, 3]), Int32Array.of(0, 1, 2, -100, 2)).arraySync()).toBe(0.25);
  });

  test('wrong shapes, labels and offsets are refused', async () => {
    await use(backend);
    expect(() => linear(tf.ones([2, 3]), tf.ones([4, 2]))).toThrow('must be float32 [2, 2]');
    expect(() => crossEntropy(tf.ones([1, 3]), Int32Array.of(3))).toThrow('not one of 3 classes');
    expect(() => gruOver([3, 1, 5, 3])(...pytorch.gru.inputs.map(toTensor))).toThrow('Offsets must rise');
  });
});

describe('native kernels agree with the portable forms', () => {
  test('matrix product in every transposition', () =>
    forAll(
      [size(40), size(40), size(40), size(2)],
      40,
      [
        [1, 1, 1, 1],
        [67, 281, 263, 1],
        [301, 7, 530, 2],
        [9, 21, 2131, 1],
      ],
      ([m, n, k, batch]) =>
        expectAgreement(() =>
          [0, 1, 2, 3].map((flags) =>
            tf.tidy(() => {
              const [turnA, turnB] = [Boolean(flags & 1), Boolean(flags & 2)];
              const a = toTensor(noise(turnA ? [batch, k, m] : [batch, m, k], 1));
              const b = toTensor(noise(turnB ? [batch, n, k] : [batch, k, n], 2));
              return tf.matMul(a, b, turnA, turnB).dataSync();
            }),
          ),
        ),
    ));

  test('linear', () =>
    forAll(
      [size(50), size(50), size(50), fc.boolean(), fc.constantFrom('none', 'relu')],
      60,
      [
        [263, 270, 35, true, 'relu'],
        [290, 9, 277, true, 'none'],
      ],
      ([rows, inputs, outputs, biased, activation]) => {
        const shapes = [[rows, inputs], [outputs, inputs], ...(biased ? [[outputs]] : [])];
        const operation = (x, weight, bias) => linear(x, weight, { bias, activation });
        return expectAgreement(() =>
          trace(
            operation,
            shapes.map((shape, i) => noise(shape, i)),
          ),
        );
      },
    ));

  test('GRU', () =>
    forAll(
      [fc.array(size(7, 0), { maxLength: 15 }), size(11), size(21), size(3)],
      30,
      [
        [Array.from({ length: 45 }, (_, i) => (i * 7) % 13), 7, 37, 2],
        [[0, 90, ...Array(40).fill(1)], 3, 40, 1],
        [[370], 2, 3, 1],
      ],
      ([someLengths, width, hidden, layers]) => {
        const lengths = [...someLengths, 1, 0];
        const shapes = [[lengths.reduce((a, b) => a + b), width], ...gruShapes(width, hidden, layers)];
        return expectAgreement(() =>
          trace(
            gruOver(lengths),
            shapes.map((shape, i) => noise(shape, i, 0.5)),
          ),
        );
      },
    ));

  test('GRU with its head and loss', () =>
    forAll(
      [fc.array(size(7, 0), { maxLength: 15 }), size(11), size(21), size(3), size(30), size(26)],
      20,
      [
        [Array.from({ length: 70 }, (_, i) => (i * 7) % 13), 7, 24, 2, 48, 24],
        [[370], 2, 3, 1, 5, 2],
      ],
      ([someLengths, width, hidden, layers, units, classes]) => {
        const offsets = offsetsOf([...someLengths, 1, 0]);
        const rows = offsets.at(-1);
        const labels = Int32Array.from({ length: rows }, (_, row) =>
          row % 5 === 4 ? -100 : (row * 7) % classes,
        );
        const batch = { values: noise([rows, width], 77).values, offsets, labels };
        const head = [[units, layers * hidden], [units], [classes, units], [classes]];
        const weights = [...gruShapes(width, hidden, layers), ...head].map((shape, i) =>
          noise(shape, i, 0.5),
        );
        const scores = (...all) =>
          gruScores(batch, { layers: layersOf(all.slice(0, -4)), head: all.slice(-4) });
        return expectAgreement(() => [
          ...trace(
            (...all) => scores(...all).loss,
            weights,
            () => ({ shape: [], values: [rows] }),
          ),
          ...tf.tidy(() => Object.values(scores(...weights.map(toTensor))).map((score) => score.dataSync())),
        ]);
      },
    ));

  test('cross-entropy and accuracy', () =>
    forAll([size(30), size(40)], 60, [[700, 61]], ([rows, classes]) => {
      const labels = Int32Array.from({ length: rows }, (_, row) =>
        row % 5 === 4 ? -100 : (row * 7) % classes,
      );
      const logits = noise([rows, classes], 3, 20);
      return expectAgreement(() => [
        ...trace(
          (tensor) => crossEntropy(tensor, labels),
          [logits],
          () => ({ shape: [], values: [rows] }),
        ),
        tf.tidy(() => accuracy(toTensor(logits), labels).dataSync()),
      ]);
    }));

  test('updates and the gradient norm', () =>
    forAll([size(70), fc.boolean(), fc.boolean()], 30, [[70_001, true, true]], ([count, option, limited]) =>
      expectAgreement(() => {
        const common = {
          gradientScale: -0.7,
          gradientLimit: limited ? 0.3 : Infinity,
          coupledDecay: 0.1,
          rate: 0.2,
        };
        const adam = { shrink: 0.01, meanGain: 0.1, squareGain: 0.6, rootCorrection: 1.5, epsilon: 1e-3 };
        const variables = [1, 0, 0, 0, 1, 0, 1].map((scale) =>
          ownVariable(noise([count], 5, scale).values, [count]),
        );
        const gradients = [6, 7, 8].map((seed) => toTensor(noise([count], seed)));
        for (const gradient of gradients) {
          const momentum = { ...common, momentum: 0.9, gain: 0.8, nesterov: option };
          const state = variables.slice(1, option ? 4 : 3);
          adamUpdate([{ weights: variables[0], gradient, state, rule: { ...common, ...adam } }]);
          sgdUpdate([
            { weights: variables[4], gradient, state: [variables[5]], rule: momentum },
            { weights: variables[6], gradient, state: [], rule: momentum },
          ]);
        }
        const tensors = [...variables, ...gradients, clipFactor(gradients, 0.01).reciprocal()];
        const values = tensors.map((tensor) => tensor.dataSync());
        tf.dispose(tensors);
        return values;
      }),
    ));
});
