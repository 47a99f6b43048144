// A replayed run beside the same run in ordinary steps, for each device that replays.
import { fromPull, randomFor } from '@millrace/core';
import {
  Classifier,
  EmbeddingConverter,
  fromLayers,
  Grp,
  Llama,
  readWeights,
  weightsOf,
} from '@millrace/models';
import { KeyValueCache } from '@millrace/models/internal';
import { crossEntropy, drawDropout, dropout, linear, ownVariable } from '@millrace/tensor';
import { Replayer } from '@millrace/tensor/internal';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, toArray } from 'rxjs';
import { afterEach, expect, test, vi } from 'vitest';
import { scratch } from './scratch.js';

const floats = (count, random) => Float32Array.from({ length: count }, () => random.float() - 0.5);
const below = (limit, count, random) => Int32Array.from({ length: count }, () => random.below(limit));

function labelled(...row) {
  return (rows, random) => {
    const labels = below(3, rows, random).fill(-100, 0, random.below(2));
    const samples = labels.filter((label) => label >= 0).length;
    return {
      values: floats(rows * tf.util.sizeFromShape(row), random),
      shape: [rows, ...row],
      labels,
      samples,
    };
  };
}

export const LLAMA = {
  model: () =>
    new Llama(
      { dim: 16, n_layers: 2, n_heads: 2, n_kv_heads: 1, hidden_dim: 12, vocab_size: 11, max_seq_len: 5 },
      { dropout: 0.2 },
    ),
  batch(windows, random) {
    const [inputs, targets] = [0, 1].map(() => below(11, 5 * windows, random));
    return { windows, inputs, targets, samples: 5 * windows };
  },
};

/** Its documents and its scored targets differ from batch to batch. */
const PACKED_LLAMA = {
  ...LLAMA,
  batch(windows, random) {
    const batch = LLAMA.batch(windows, random);
    const positions = new Int32Array(5 * windows);
    for (let i = 0; i < positions.length; i++)
      if (i % 5 > 0 && random.below(3) > 0) positions[i] = positions[i - 1] + 1;
    const targets = batch.targets.map((target, i) => (i % 5 > 0 && random.below(2) ? -100 : target));
    return { ...batch, positions, targets, samples: targets.filter((target) => target >= 0).length };
  },
};

const LORA = {
  ...PACKED_LLAMA,
  model() {
    const full = LLAMA.model();
    const config = { rank: 3, alpha: 6, targets: ['k_proj', 'o_proj', 'down_proj'], tokens: [4], base: '' };
    const model = new Llama(full.config, { lora: { config, base: weightsOf(full.parameters) } });
    full.dispose();
    return model;
  },
};

/** Its batches have from 3 to some 200 rounds, which the CPU takes in one slice or two. */
export const GRP = {
  model: () => new Grp({ hiddenSize: 5 }),
  batch(games, random) {
    const [length, offsets] = [random.below(2) ? 3 : 65, new Int32Array(games + 1)];
    for (let game = 1; game <= games; game++) offsets[game] = offsets[game - 1] + length - random.below(3);
    const samples = offsets[games];
    return {
      values: floats(7 * samples, random),
      width: 7,
      offsets,
      labels: below(24, samples, random),
      samples,
    };
  },
};

const layered = (row, layers) => ({
  model: () =>
    fromLayers(() => tf.sequential({ layers: [tf.layers.inputLayer({ inputShape: row }), ...layers()] }), {
      name: 'layered',
      replayable: true,
      score: ({ values, shape, labels }, forward) => ({
        loss: crossEntropy(forward(tf.tensor(values, shape)), labels),
      }),
    }),
  batch: labelled(...row),
});

const CONVOLUTIONAL = layered([4, 4, 2], () => [
  tf.layers.conv2d({ filters: 3, kernelSize: 2, activation: 'relu' }),
  tf.layers.batchNormalization({ momentum: 0.5 }),
  tf.layers.averagePooling2d({ poolSize: 2, padding: 'same' }),
  tf.layers.flatten(),
  tf.layers.dropout({ rate: 0.3 }),
  tf.layers.dense({ units: 3, kernelRegularizer: 'l1l2' }),
]);

/** A linear classifier whose input is what `inputOf` makes of the batch. */
const custom = (inputOf) => ({
  model() {
    const [weight, state] = [ownVariable(floats(12, randomFor(1)), [3, 4]), {}];
    const score = (batch, context) => ({
      loss: crossEntropy(linear(inputOf(batch, context, state), weight), batch.labels),
    });
    return { name: 'custom', replayable: true, parameters: new Map([['weight', weight]]), score };
  },
  batch: labelled(4),
});

const plain = ({ values, shape }) => tf.tensor(values, shape);

const STEPS = 12;
const SETTINGS = { optimizer: { lr: 0.01 }, schedule: { name: 'cosine' } };

/** Batches have 3 rows, or every fourth one 4. `between` is called with the model after every `val_every` steps. */
export async function run(
  { model: make, batch, between, loop, settings },
  { replay = true, out, stopAt } = {},
) {
  vi.stubEnv('MILLRACE_REPLAY', replay ? '1' : '0');
  const [model, stop] = [make(), new AbortController()];
  const take = vi.spyOn(Replayer.prototype, 'take');
  const batches = (from) =>
    fromPull(function* () {
      for (let { position } = from; ;) {
        const own = batch(position % 4 === 3 ? 4 : 3, randomFor('batch', position));
        if (position === stopAt) stop.abort();
        yield { ...own, next: { epoch: 0, position: ++position } };
      }
    });
  const before = tf.memory().numTensors;
  const events = await lastValueFrom(
    train({
      model,
      out: out ?? scratch(),
      signal: stop.signal,
      data: { batchesPerEpoch: 1000, batches },
      validate: () => Promise.resolve((between?.(model), {})),
      settings: {
        ...SETTINGS,
        ...settings,
        train: { steps: STEPS, val_every: 99, checkpoint_every: 99, clip_norm: 0.5, ...loop },
      },
    }).pipe(toArray()),
  );
  const { replays = 0, obstacle } = take.mock.contexts.at(-1) ?? {};
  take.mockRestore();
  const result = {
    scores: events.filter(({ type }) => type === 'log').map((event) => event.train),
    weights: await readWeights(model.parameters),
    newTensors: tf.memory().numTensors - before,
  };
  tf.dispose([...model.parameters.values()]);
  return { result, replays, obstacle };
}

export async function expectSameBits(trial) {
  const [ordinary, replayed] = [await run(trial, { replay: false }), await run(trial)];
  expect(ordinary.replays).toBe(0);
  expect(new Set(ordinary.result.scores.map(({ loss }) => loss)).size).toBeGreaterThanOrEqual(STEPS);
  expect(replayed.result).toEqual(ordinary.result);
  return replayed;
}

export function testReplay() {
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  const encoding = { kind: 'images', height: 4, width: 4, channels: 1, classes: ['a', 'b', 'c'] };
  const pairs = (rows, random) => ({
    values: floats(6 * rows, random),
    shape: [rows, 6],
    targets: floats(5 * rows, random),
    samples: rows,
  });
  const converter = { network: 'crossface', sourceWidth: 6, targetWidth: 5, hidden: [7], dropout: 0.2 };
  const sgd = { name: 'sgd', lr: 0.05, momentum: 0.9, dampening: 0.1, weight_decay: 0.01 };

  // Each of the two sizes takes one ordinary step and one that is recorded.
  test.each([
    ['Llama', LLAMA],
    ['Llama on packed documents', PACKED_LLAMA],
    ['Llama with LoRA', LORA],
    [
      'Llama in bf16, with accumulation, pieces and recomputation',
      { ...LLAMA, loop: { precision: 'bf16', accumulate: 2, pieces: 2, recompute: true } },
    ],
    ['Llama with Muon', { ...LLAMA, settings: { optimizer: { name: 'muon', lr: 0.01 } } }],
    [
      'Llama with averaged weights, which validation puts in place',
      { ...LLAMA, loop: { val_every: 5 }, settings: { optimizer: { lr: 0.01, average: 0.5 } } },
    ],
    [
      'the converter with SGD',
      { model: () => new EmbeddingConverter(converter), batch: pairs, settings: { optimizer: sgd } },
    ],
    [
      'the classifier, with labels left out',
      {
        model: () => new Classifier(encoding, { channels: [2], hidden: [5], dropout: 0.2 }),
        batch: labelled(4, 4, 1),
      },
    ],
    [
      "a user's own dropout",
      custom((batch, { random }) => dropout(plain(batch), drawDropout(0.3, random()))),
    ],
  ])('%s is replayed to the same bits', async (_, trial) => {
    expect(await expectSameBits(trial)).toMatchObject({ replays: STEPS - 4, obstacle: undefined });
  });

  test.each([
    ['convolution, batch norm and dropout', CONVOLUTIONAL],
    ['convolution in bf16', { ...CONVOLUTIONAL, loop: { precision: 'bf16' } }],
    ['batch norm over accumulated batches', { ...CONVOLUTIONAL, loop: { accumulate: 2 } }],
    ['an LSTM', layered([3, 2], () => [tf.layers.lstm({ units: 3, dropout: 0.2, recurrentDropout: 0.2 })])],
  ])('a network of layers with %s is replayed to the same bits', async (_, trial) => {
    expect((await expectSameBits(trial)).replays).toBeGreaterThanOrEqual(STEPS / 2);
  });

  test('a run that stops among replayed steps resumes to the same bits', async () => {
    const [whole, out] = [await run(CONVOLUTIONAL), scratch()];
    expect((await run(CONVOLUTIONAL, { out, stopAt: 7 })).replays).toBeGreaterThan(0);
    expect((await run(CONVOLUTIONAL, { out })).result.weights).toEqual(whole.result.weights);
  });

  const first = ({ parameters }) => [...parameters.values()][0];
  test.each([
    [
      'new weights',
      ({ network }) => tf.tidy(() => network.setWeights(network.getWeights().map((w) => w.mul(0.9)))),
    ],
    ['a frozen weight', (model) => (first(model).trainable = !first(model).trainable)],
    ['a tensor that stays in use', () => tf.fill([3, 3, 3, 3], 7)],
  ])('between steps, %s can be made', async (_, between) => {
    const trial = { ...CONVOLUTIONAL, between, loop: { steps: 18, val_every: 6 } };
    expect((await expectSameBits(trial)).replays).toBeGreaterThan(0);
  });

  test('generated tokens are replayed, before and after their cache grows', () => {
    const model = new Llama(
      { dim: 4, n_layers: 1, n_heads: 1, hidden_dim: 4, vocab_size: 11, max_seq_len: 300 },
      { start: 'candle' },
    );
    const tokens = below(11, 261, randomFor(1));
    const [ordinary, replayed] = ['0', '1'].map((setting) => {
      vi.stubEnv('MILLRACE_REPLAY', setting);
      const [cache, logits] = [new KeyValueCache(), []];
      for (let end = 251; end <= tokens.length; end++)
        logits.push(tf.tidy(() => model.nextLogits(tokens.slice(cache.tokens, end), cache).arraySync()));
      const { replays } = cache.replayer;
      cache.dispose();
      return { logits, replays };
    });
    model.dispose();
    expect([ordinary.replays, replayed.replays]).toEqual([0, 3]);
    expect(replayed.logits).toEqual(ordinary.logits);
  });

  test('a clone of a variable keeps its values', async () => {
    const seen = [];
    function between({ parameters }) {
      seen.push(...[...parameters.values()].map((variable) => [variable.clone(), variable.dataSync()]));
    }
    await expectSameBits({ ...CONVOLUTIONAL, between, loop: { steps: 18, val_every: 6 } });
    expect(seen.map(([clone]) => clone.dataSync())).toEqual(seen.map(([, values]) => values));
  });

  test.each([
    ['reads a tensor', (batch) => plain(batch).mul(plain(batch).sum().dataSync()[0])],
    ['not in its batch', ({ values, shape }) => tf.tensor(values.map(Math.abs), shape)],
    ['in JavaScript', (batch) => plain(batch).atan()],
    ['changes from step to step', (batch, { random }) => plain(batch).mul(random().float())],
    ['changes from step to step', (batch) => plain(batch).mul(Math.random())],
    [
      'changes from step to step',
      (batch, { random }) => plain(batch).mul(drawDropout(0.5, random()).seed / 2 ** 31),
    ],
    ['would not renew', (batch) => plain(batch).mul(crossEntropy(plain(batch), batch.labels.toReversed()))],
  ])('a step is not replayed where it is seen to break the promise: %s', async (sign, inputOf) => {
    expect(await expectSameBits(custom(inputOf))).toMatchObject({
      replays: 0,
      obstacle: expect.stringContaining(sign),
    });
  });

  test.each([
    [
      "keeps its last batch's tensor",
      (batch, _, state) => {
        const input = plain(batch).add(state.last?.mean() ?? 0);
        state.last?.dispose();
        state.last = tf.keep(plain(batch));
        return input;
      },
    ],
    ['reads its samples', (batch) => plain(batch).mul(batch.samples)],
    ['reads its cursor', (batch) => plain(batch).mul(1 / batch.next.position)],
  ])('a model that %s gets the same bits', async (_, inputOf) => {
    await expectSameBits(custom(inputOf));
  });

  test('a subclass of a built-in model is not replayed', async () => {
    class Warming extends EmbeddingConverter {
      calls = 0;
      convert(...given) {
        return super.convert(...given).mul(++this.calls);
      }
    }
    expect((await expectSameBits({ model: () => new Warming(converter), batch: pairs })).replays).toBe(0);
  });

  test('a replayed step checks its batch', async () => {
    let made = 0;
    function batch(...given) {
      const own = LLAMA.batch(...given);
      if (++made === 6) own.inputs[2] = 11;
      return own;
    }
    await expect(run({ ...LLAMA, batch })).rejects.toThrow("Id 11 is not one of the table's 11 rows.");
  });
}
