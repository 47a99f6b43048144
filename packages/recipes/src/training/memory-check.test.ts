import { randomFor } from '@millrace/core';
import { Classifier, EmbeddingConverter, Grp, Llama } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { trainerSchema } from '@millrace/train/internal';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, expect, test, vi } from 'vitest';
import { memoryOf, requireMemory } from './memory-check.js';

beforeAll(() => useDevice());

const llama = (max_seq_len) => new Llama({ dim: 32, n_layers: 2, n_heads: 2, vocab_size: 50, max_seq_len });
const planned = (network, train, more) => ({
  network,
  settings: trainerSchema.parse({ train: { batch_size: 12, ...train } }),
  device: { name: 'cpu', kernels: 'native' },
  samples: 1e12,
  ranks: 1,
  ...more,
});

const ROWS = 500;
const IMAGES = { kind: 'images', width: 8, height: 8, channels: 1, classes: ['a', 'b'] };
const [floats, ids] = [
  (width) => new Float32Array(ROWS * width).fill(1),
  (width) => new Int32Array(ROWS * width),
];
const images = { values: floats(64), shape: [ROWS, 8, 8, 1], labels: ids(1) };
const converter = (network) =>
  new EmbeddingConverter({ network, sourceWidth: 8, targetWidth: 8, hidden: [32, 64] });

test.each([
  ['llama', () => llama(8), { inputs: ids(8), targets: ids(8), windows: ROWS }],
  ['cnn', () => new Classifier(IMAGES, { hidden: [8] }), images],
  ['mlp', () => new Classifier(IMAGES, { channels: [], hidden: [32, 32] }), images],
  ['crossface', () => converter('crossface'), { values: floats(8), targets: floats(8) }],
  ['plain', () => converter('plain'), { values: floats(8), targets: floats(8) }],
  [
    'a large grp',
    () => new Grp({ hiddenSize: 256, layers: 3 }),
    { values: floats(7), labels: ids(1), offsets: new Int32Array(ROWS / 10 + 1).map((_, i) => 10 * i) },
  ],
])("for %s, the estimate lies a little under what a step's tensors take", (_, create, batch) => {
  const network = create();
  const before = tf.memory().numBytes;
  const loss = () => network.score(batch, { training: true, random: () => randomFor(0) }).loss;
  // tf.profile does not see the fused kernels.
  let peakBytes = 0;
  const engine = tf.engine();
  const track = engine.trackTensor.bind(engine);
  const spy = vi.spyOn(engine, 'trackTensor').mockImplementation((...args) => {
    track(...args);
    peakBytes = Math.max(peakBytes, engine.state.numBytes);
  });
  tf.tidy(() => void tf.variableGrads(loss, [...network.parameters.values()]));
  spy.mockRestore();
  const share = (ROWS * memoryOf(planned(network, {})).perRow) / (peakBytes - before);
  expect(share).toBeGreaterThan(0.4);
  expect(share).toBeLessThan(1);
  network.dispose();
});

test('the batch that is advised fits, and keeps the size of the step', () => {
  const network = llama(8192);
  let message;
  try {
    requireMemory(planned(network, { batch_size: 120, accumulate: 2 }), 2e9);
  } catch (error) {
    ({ message } = error);
  }
  const [batch_size, accumulate] = /batch_size=(\d+) --set train.accumulate=(\d+)/
    .exec(message)
    .slice(1)
    .map(Number);
  expect(batch_size * accumulate).toBeGreaterThanOrEqual(240);
  expect(batch_size * accumulate).toBeLessThan(240 + accumulate);
  requireMemory(planned(network, { batch_size, accumulate }), 2e9);
  expect(() => requireMemory(planned(network, {}), 5e7)).toThrow(
    /train.batch_size of 1 .* model.max_seq_len/,
  );
});

test('a batch is no larger than the data, and ranks divide it', () => {
  const [network, train] = [llama(64), { batch_size: 50_000 }];
  expect(() => requireMemory(planned(network, train), 1e9)).toThrow('train.accumulate');
  requireMemory(planned(network, train, { samples: 6400 }), 1e9);
  requireMemory(planned(network, train, { ranks: 100 }), 1e9);
});
