import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { randomFor } from '@millrace/core';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { beforeEach, describe, expect, test } from 'vitest';
import { encodeSafetensors, openSafetensors } from '../formats/safetensors.js';
import { StoredFile } from '../formats/stored-file.js';
import { fromBf16, toBf16 } from '../formats/element-types.js';
import { readWeightsFile } from '../weights-file.js';
import { weightsOf } from '../weights.js';
import { completeConfig, parameterCount, storedConfig } from './config.js';
import { Llama, toCandle, toHuggingFace, toLlama2c } from '../index.js';
import { KeyValueCache } from './cache.js';
import { heldInBf16 } from './held-in-bf16.js';

const cases = JSON.parse(readFileSync(new URL('../../fixtures/llama.json', import.meta.url), 'utf8')).map(
  (given) => ({
    ...given,
    config: completeConfig(given.config),
    weights: new Map(
      Object.entries(given.weights).map(([name, { shape, values }]) => [
        name,
        { shape, values: Float32Array.from(values) },
      ]),
    ),
    batch: {
      windows: given.windows.length,
      inputs: Int32Array.from(given.windows.flatMap((window) => window.slice(0, -1))),
      targets: Int32Array.from(given.windows.flatMap((window) => window.slice(1))),
    },
  }),
);

const worst = (actual, expected) =>
  Math.max(...Array.from(expected, (value, i) => Math.abs(value - actual[i])));

const whole = (content) =>
  typeof content === 'string' || Buffer.isBuffer(content) ? content : Buffer.concat([...content]);
const storedIn = (path) => openSafetensors(new StoredFile(path)).weights;

function fileOf(name, content, folder = scratch()) {
  writeFileSync(join(folder, name), whole(content));
  return join(folder, name);
}

describe.each(cases)(
  '$config.architecture, tied: $config.tied',
  ({ config, weights, batch, ...expected }) => {
    test.each(['portable', 'auto'])(
      "the logits, the loss and every gradient are transformers' (%s)",
      async (kernels) => {
        await useDevice({ kernels });
        const before = tf.memory().numTensors;
        const model = Llama.from({ weights }, config);
        tf.tidy(() => {
          expect(
            worst(model.logits(batch.inputs, batch.windows).dataSync(), expected.logits.values),
          ).toBeLessThan(2e-5);
          const { value, grads } = tf.variableGrads(
            () => model.score(batch).loss,
            [...model.parameters.values()],
          );
          expect(value.dataSync()[0]).toBeCloseTo(expected.loss, 5);
          expect([...model.parameters.keys()].sort()).toEqual(Object.keys(expected.gradients).sort());
          for (const [name, variable] of model.parameters)
            expect(
              worst(grads[variable.name].dataSync(), expected.gradients[name].values),
              name,
            ).toBeLessThan(1e-5);
        });
        model.dispose();
        expect(tf.memory().numTensors).toBe(before);
      },
    );

    test.each(['portable', 'auto'])(
      "packed documents with unscored targets have transformers' loss and gradients for each alone (%s)",
      async (kernels) => {
        await useDevice({ kernels });
        const [model, { positions, targets, loss, gradients }] = [
          Llama.from({ weights }, config),
          expected.packed,
        ];
        const packed = { ...batch, positions: Int32Array.from(positions), targets: Int32Array.from(targets) };
        tf.tidy(() => {
          const { value, grads } = tf.variableGrads(
            () => model.score(packed).loss,
            [...model.parameters.values()],
          );
          expect(value.dataSync()[0]).toBeCloseTo(loss, 5);
          for (const [name, variable] of model.parameters)
            expect(worst(grads[variable.name].dataSync(), gradients[name].values), name).toBeLessThan(1e-5);
        });
        model.dispose();
      },
    );

    test.each(['portable', 'auto'])('the cache gives the logits of a whole pass (%s)', async (kernels) => {
      await useDevice({ kernels });
      const [model, cache] = [Llama.from({ weights }, config), new KeyValueCache()];
      const before = tf.memory().numTensors;
      for (const end of [5, 6, 7, 20, 21]) {
        const logits = tf.tidy(() =>
          model.nextLogits(batch.inputs.slice(cache.tokens, end), cache).dataSync(),
        );
        expect(worst(logits, expected.logits.values.slice((end - 1) * 19, end * 19))).toBeLessThan(2e-5);
      }
      cache.dispose();
      expect(tf.memory().numTensors).toBe(before);
    });

    test('each format gives back every bit, and the configuration', async () => {
      const folder = scratch();
      for (const [name, content] of Object.entries(toHuggingFace(weights, config)))
        fileOf(name, content, folder);
      for (const path of [
        ...(config.architecture ? [] : [toLlama2c, toCandle]).map((write) =>
          fileOf('model', write(weights, config)),
        ),
        folder,
        join(folder, 'model.safetensors'),
        // Saved again without Hugging Face's mark.
        fileOf(
          'bare.safetensors',
          encodeSafetensors(storedIn(join(folder, 'model.safetensors')), {
            format: 'np',
          }),
          folder,
        ),
      ]) {
        const state = await readWeightsFile(path);
        expect(Object.fromEntries(state.weights)).toEqual(Object.fromEntries(weights));
        expect(storedConfig(state.metadata)).toEqual(config);
      }
    });
  },
);

describe('one network', () => {
  const { config, weights, batch } = cases[0];
  beforeEach(() => useDevice());

  test('weights are held in bf16 only if that rounds none, and then give the same logits', () => {
    const wide = completeConfig({ dim: 36, n_layers: 1, n_heads: 2, vocab_size: 19, max_seq_len: 21 });
    const drawn = weightsOf(new Llama(wide, { start: 'candle' }).parameters);
    const rounded = new Map(
      [...drawn].map(([name, { shape, values }]) => [name, { shape, values: fromBf16(toBf16(values)) }]),
    );
    const [held, plain] = [
      new Llama(wide, { lora: heldInBf16(wide, rounded) }),
      Llama.from({ weights: rounded }, wide),
    ];
    expect(held.parameters.size).toBe(0);
    for (const tokens of [batch.inputs.slice(0, 1), batch.inputs.slice(0, 21)])
      expect(held.logits(tokens).arraySync()).toEqual(plain.logits(tokens).arraySync());
    rounded.get('model.layers.0.mlp.up_proj.weight').values[7] = 0.1;
    expect(heldInBf16(wide, rounded)).toBeUndefined();
  });

  test('dropout applies in training only, and follows the stream', () => {
    const model = new Llama(config, { dropout: 0.3, start: 'candle' });
    const loss = (training, key) =>
      model.score(batch, { training, random: () => randomFor(key) }).loss.dataSync()[0];
    expect([loss(true, 1), loss(false, 1)]).toEqual([loss(true, 1), loss(false, 2)]);
    expect(new Set([loss(true, 1), loss(true, 2), loss(false, 1)]).size).toBe(3);
  });

  test.each([
    ['llama2.c', { embed_tokens: 0.02, up_proj: 0.02, down_proj: 0.01, o_proj: 0.01 }],
    ['candle', { embed_tokens: 1, up_proj: Math.sqrt(2 / 64), down_proj: Math.sqrt(2 / 192) }],
  ])('it starts as %s does', (start, deviations) => {
    const started = [
      ...weightsOf(
        new Llama({ dim: 64, n_layers: 2, n_heads: 4, vocab_size: 99, max_seq_len: 8 }, { start }).parameters,
      ),
    ];
    for (const [part, deviation] of Object.entries(deviations)) {
      const [, { values }] = started.find(([name]) => name.includes(part));
      expect(Math.hypot(...values) / Math.sqrt(values.length) / deviation, part).toBeCloseTo(1, 1);
    }
  });

  test('the published models have their published sizes', () => {
    const tiny = { dim: 288, n_layers: 6, n_heads: 6, vocab_size: 32_000, max_seq_len: 256 };
    expect([false, true].map((tied) => parameterCount(completeConfig({ ...tiny, tied })))).toEqual([
      24_407_712, 15_191_712,
    ]);
    expect(() => completeConfig({ ...tiny, n_heads: 32 })).toThrow('times an even number');
    expect(() => completeConfig({ ...tiny, n_kv_heads: 4 })).toThrow('must be a multiple');
    expect(() => completeConfig({ ...tiny, dim: 8184 })).toThrow('the limit is 2100 million');
  });

  test("candle's own file, with its tables and a repeated head, is a tied network", async () => {
    const stored = new Map(storedIn(fileOf('c', toCandle(weights, config))));
    stored.set('rot.freq_cis_real', { shape: [2], values: Float32Array.of(1, 1) });
    const state = await readWeightsFile(
      fileOf('c.safetensors', encodeSafetensors(stored, { format: 'none' })),
    );
    expect([...state.weights.keys()].sort()).toEqual([...weights.keys()].sort());
  });

  test('files that would be misread are refused', async () => {
    const [bin, files] = [
      whole(toLlama2c(weights, config)),
      toHuggingFace(weights, config, { rope_scaling: { rope_type: 'yarn' } }),
    ];
    const scaled = join(scratch(), 'scaled');
    mkdirSync(scaled);
    fileOf('config.json', files['config.json'], scaled);
    for (const [path, message] of [
      [
        fileOf('model.bin', bin.subarray(0, -4)),
        /model\.bin cannot be read: its header is that of a llama2\.c model/,
      ],
      [fileOf('v2.bin', Buffer.concat([Buffer.from('24ka'), bin])), /--version 0/],
      [fileOf('model.safetensors', files['model.safetensors']), /needs its config\.json/],
      [scaled, /config\.json asks for the rotary scaling "yarn"/],
    ]) {
      await expect(readWeightsFile(path)).rejects.toThrow(message);
    }
    expect(() => toLlama2c(weights, { ...config, rope_theta: 5e5 })).toThrow('always uses a rope_theta');
    for (const [more, named] of [
      [{ architecture: 'qwen2' }, "Qwen2's biases"],
      [{ architecture: 'qwen3' }, "Qwen3's norms"],
      [{ architecture: 'mistral', sliding_window: 20 }, 'a sliding_window of 20'],
      [{ head_dim: 6 }, 'a head_dim of 6'],
      [{ rope_scaling: {} }, 'rotary scaling'],
    ]) {
      for (const write of [toLlama2c, toCandle])
        expect(() => write(weights, { ...config, ...more })).toThrow(named);
    }
  });
});
