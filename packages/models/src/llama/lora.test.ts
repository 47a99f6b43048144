import { readFileSync } from 'node:fs';
import { useDevice } from '@millrace/tensor';
import { backpropagate } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';
import { loadWeights } from '../weights.js';
import { completeConfig } from './config.js';
import { Llama } from './llama.js';
import { mergeAdapters } from './lora-merge.js';

const arrays = (named) =>
  new Map(
    Object.entries(named).map(([name, { shape, values }]) => [
      name,
      { shape, values: Float32Array.from(values) },
    ]),
  );

const cases = JSON.parse(readFileSync(new URL('../../fixtures/lora.json', import.meta.url), 'utf8')).map(
  (given) => ({
    ...given,
    config: completeConfig(given.config),
    base: arrays(given.base),
    adapters: arrays(given.adapters),
    batch: { windows: 3, inputs: Int32Array.from(given.inputs), targets: Int32Array.from(given.targets) },
  }),
);

const worst = (actual, expected) =>
  Math.max(...Array.from(expected, (value, i) => Math.abs(value - actual[i])));
const logitsOf = (model, { inputs, windows }) => tf.tidy(() => model.logits(inputs, windows).dataSync());

describe.each(cases)('adapters on $lora.targets', ({ config, lora, base, adapters, batch, ...expected }) => {
  test.each([
    ['portable', false],
    ['auto', false],
    ['auto', true],
  ])(
    "the logits, the loss and the gradients are PyTorch's (%s kernels, recomputing: %s)",
    async (kernels, recompute) => {
      await useDevice({ kernels });
      const before = tf.memory().numTensors;
      const model = new Llama(config, { lora: { config: lora, base } });
      loadWeights(model.parameters, adapters, 'The fixture');
      expect(worst(logitsOf(model, batch), expected.logits.values)).toBeLessThan(2e-5);
      tf.tidy(() => {
        const loss = () => model.score(batch, { recompute }).loss;
        expect(loss().dataSync()[0]).toBeCloseTo(expected.loss, 5);
        const gradients = backpropagate(loss, [...model.parameters.values()]);
        for (const [i, name] of [...model.parameters.keys()].entries())
          expect(worst(gradients[i].dataSync(), expected.gradients[name].values), name).toBeLessThan(1e-5);
      });
      model.dispose();
      expect(tf.memory().numTensors).toBe(before);
    },
  );

  test('merged weights give the same logits, and new adapters change nothing', async () => {
    await useDevice();
    const [merged, rounded] = [adapters, new Map()].map((own) =>
      Llama.from({ weights: mergeAdapters(base, own, lora) }, config),
    );
    const fresh = new Llama(config, { lora: { config: lora, base } });
    expect(worst(logitsOf(merged, batch), expected.logits.values)).toBeLessThan(2e-5);
    expect(worst(logitsOf(fresh, batch), logitsOf(rounded, batch))).toBeLessThan(2e-5);
    for (const model of [merged, rounded, fresh]) model.dispose();
  });
});
