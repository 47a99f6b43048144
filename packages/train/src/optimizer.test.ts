import { readFileSync } from 'node:fs';
import { readWeights } from '@millrace/models';
import { ownVariable, useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';
import { gradientStep } from './gradient-step.js';
import { hiddenWeightsOf, matrixOf } from './hidden-matrices.js';
import { Optimizer } from './optimizer.js';
import { trainerSchema } from './settings.js';

const [pytorch, muon] = ['optimizers', 'muon'].map((name) =>
  JSON.parse(readFileSync(new URL(`../fixtures/${name}.json`, import.meta.url), 'utf8')),
);

function setUp({ clip_norm, clip_value, ...optimizer }, { start } = pytorch) {
  const settings = trainerSchema.parse({ optimizer, train: { clip_norm, clip_value } });
  const parameters = new Map(
    Object.entries(start).map(([name, { shape, values }]) => [
      name,
      ownVariable(Float32Array.from(values), shape),
    ]),
  );
  const score = ({ pull }) => ({
    loss: tf.addN(
      Object.entries(pull).map(([name, { values, shape }]) =>
        parameters.get(name).square().mul(tf.tensor(values, shape)).sum().div(2),
      ),
    ),
  });
  const step = (using, pull) =>
    gradientStep({ parameters, score }, using, [{ pull, samples: 1 }], {
      settings,
      step: 0,
      rate: settings.optimizer.lr,
      precision: 'float32',
    });
  return { parameters, step, fresh: () => new Optimizer({ parameters }, settings.optimizer) };
}

const stateOf = async ({ updates, state }) => ({ updates, tensors: await readWeights(state) });

/** The weights after a fixture's steps, with a new optimiser restored for each. */
async function follow(settings, fixture) {
  const { parameters, step, fresh } = setUp(settings, fixture);
  let saved = await stateOf(fresh());
  for (const pull of fixture.pulls) {
    const optimizer = fresh();
    optimizer.restore(saved);
    const before = tf.memory().numTensors;
    tf.dispose(step(optimizer, pull).map(({ scores }) => scores));
    expect(tf.memory().numTensors).toBe(before);
    saved = await stateOf(optimizer);
  }
  return parameters;
}

function expectWeights(parameters, end, digits) {
  for (const [name, variable] of parameters)
    expect([...variable.dataSync()], name).toEqual(
      end[name].values.map((value) => expect.closeTo(value, digits)),
    );
}

const named = ({ cases }) => cases.map((one) => [JSON.stringify(one.settings), one]);

describe.each(['auto', 'portable'])('%s kernels', (kernels) => {
  test.each(named(pytorch))('%s follows PyTorch, restored after every step', async (_, { settings, end }) => {
    await useDevice({ kernels });
    expectWeights(await follow(settings, pytorch), end, 5);
  });

  test.each(named(muon))(
    "%s follows PyTorch's rule in float64, and its own bf16",
    async (_, { settings, end, bf16 }) => {
      await useDevice({ kernels });
      const parameters = await follow(settings, muon);
      expectWeights(parameters, end, 5);
      // PyTorch's bf16 is up to 0.006 from its own float64.
      expectWeights(parameters, bf16, 1.8);
    },
  );
});

test("a model's hidden weights are those that it names, or else the matrices between its ends", () => {
  const shapes = {
    scale: [5],
    first: [8, 5],
    pos_emb: [9, 8],
    a: [8, 8],
    bias: [8],
    gate: [1, 8],
    conv: [3, 3, 2, 8],
    last: [2, 8],
  };
  const parameters = new Map(Object.entries(shapes).map(([name, shape]) => [name, tf.buffer(shape)]));
  expect(hiddenWeightsOf({ parameters })).toEqual(['a', 'conv']);
  expect(hiddenWeightsOf({ parameters, hiddenWeights: ['last'] })).toEqual(['last']);
  const { optimizer } = trainerSchema.parse({ optimizer: { name: 'muon' } });
  expect(() => new Optimizer({ parameters, hiddenWeights: ['lats'] }, optimizer)).toThrow(
    'lats, which is none',
  );
  for (const [shape, matrix] of [
    [
      [8, 2, 3, 3],
      [8, 18],
    ],
    [
      [3, 3, 2, 8],
      [18, 8],
    ],
    [
      [12, 6, 4],
      [72, 4],
    ],
  ])
    expect(matrixOf(tf.buffer(shape))).toEqual(matrix);
});

test('a parameter without a gradient is left alone, decay included', async () => {
  await useDevice();
  const { parameters, step, fresh } = setUp({ weight_decay: 0.5 });
  step(fresh(), { matrix: pytorch.pulls[0].matrix });
  expect(parameters.get('bias').dataSync()).toEqual(Float32Array.from(pytorch.start.bias.values));
});

test('options that cannot work are refused', () => {
  expect(() => setUp({ groups: [{ match: 'bais' }] }).fresh()).toThrow(
    'matches none of the parameters matrix, bias',
  );
  expect(() => setUp({ name: 'sgd', nesterov: true })).toThrow('needs a momentum');
  expect(() => setUp({ name: 'adam', momentum: 0.9 })).toThrow('sgd and muon only');
  expect(() => setUp({ name: 'muon', momentum: 1 })).toThrow('below 1');
  expect(() => setUp({ name: 'adamw', ns_steps: 3 })).toThrow('muon only');
});
