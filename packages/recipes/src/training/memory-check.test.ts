import { randomFor } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { Classifier, EmbeddingConverter, Grp, Llama } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { backpropagate } from '@millrace/tensor/internal';
import { trainerSchema } from '@millrace/train/internal';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, expect, test, vi } from 'vitest';
import { memoryOf, planMemory } from './memory-check.js';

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
  ['llama, recomputing', () => llama(8), { inputs: ids(8), targets: ids(8), windows: ROWS }],
  ['cnn', () => new Classifier(IMAGES, { hidden: [8] }), images],
  ['mlp', () => new Classifier(IMAGES, { channels: [], hidden: [32, 32] }), images],
  ['crossface', () => converter('crossface'), { values: floats(8), targets: floats(8) }],
  ['plain', () => converter('plain'), { values: floats(8), targets: floats(8) }],
  [
    'a large grp',
    () => new Grp({ hiddenSize: 256, layers: 3 }),
    {
      values: floats(7),
      width: 7,
      labels: ids(1),
      offsets: new Int32Array(ROWS / 10 + 1).map((_, i) => 10 * i),
    },
  ],
])("for %s, the estimate lies a little under what a step's tensors take", (name, create, batch) => {
  const [network, recompute] = [create(), name.includes('recomputing')];
  const loss = () => network.score(batch, { training: true, random: () => randomFor(0), recompute }).loss;
  const variables = [...network.parameters.values()];
  // tf.profile does not see the fused kernels, and counts shared memory twice.
  const [engine, bytes] = [tf.engine(), new Map()];
  let peakBytes = 0;
  const track = engine.trackTensor.bind(engine);
  const spy = vi.spyOn(engine, 'trackTensor').mockImplementation((tensor, backend) => {
    track(tensor, backend);
    if (tensor.size >= ROWS && tensor.size % ROWS === 0) bytes.set(tensor.dataId, 4 * tensor.size);
    const live = [...bytes].filter(([dataId]) => tf.backend().refCount(dataId) > 0);
    peakBytes = Math.max(peakBytes, sum(live.map(([, size]) => size)));
  });
  tf.tidy(() => void backpropagate(loss, variables));
  spy.mockRestore();
  const [one, more] = [1, ROWS + 1].map((batch_size) =>
    memoryOf(planned(network, { batch_size }, { samples: 1e6 * (ROWS + 1) * 8 }), { recompute }),
  );
  expect((more - one) / peakBytes).toBeGreaterThan(0.5);
  expect((more - one) / peakBytes).toBeLessThanOrEqual(1);
  network.dispose();
});

test('a batch is split until it fits, then recomputed, and only then refused', () => {
  const run = planned(llama(8192), { batch_size: 120 });
  expect(planMemory(run, 1e11)).toEqual({});
  const { pieces, recompute } = planMemory(run, 1e9);
  expect([pieces > 1, recompute]).toEqual([true, undefined]);
  expect(memoryOf(run, { pieces })).toBeLessThan(0.6e9);
  expect(memoryOf(run, { pieces: Math.floor(pieces / 1.5) })).toBeGreaterThan(0.6e9);
  expect(planMemory(run, memoryOf(run, { pieces: 120 }))).toEqual({ pieces: 120, recompute: true });
  expect(() => planMemory(run, 1e7)).toThrow(/cannot help.* data.window/);
});

test('a run keeps its pieces, and those that the user sets stand', () => {
  const network = llama(8192);
  expect(planMemory(planned(network, {}), 1e11, { pieces: 3 })).toEqual({ pieces: 3 });
  expect(planMemory(planned(network, { pieces: 1 }), 1e11, { pieces: 3 })).toEqual({ pieces: 1 });
  expect(() => planMemory(planned(network, { pieces: 1 }), 1e8)).toThrow('Leave out train.pieces');
});

test('a batch is no larger than the data, and ranks divide it', () => {
  const [network, train] = [llama(64), { batch_size: 50_000 }];
  expect(planMemory(planned(network, train), 1e9).pieces).toBeGreaterThan(1);
  expect(planMemory(planned(network, train, { samples: 6400 }), 1e9)).toEqual({});
  expect(planMemory(planned(network, train, { ranks: 100 }), 1e9)).toEqual({});
});
