import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { labelOf } from '@millrace/core';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { readWeightsFile } from '../weights-file.js';
import { weightsOf } from '../weights.js';
import { Grp } from './grp.js';

// PyTorch's answers, from every prefix as a sequence of its own in float64.
const pytorch = JSON.parse(readFileSync(new URL('../../fixtures/grp.json', import.meta.url), 'utf8'));
const checkpoint = fileURLToPath(new URL('../../fixtures/grp.pth', import.meta.url));

const rounds = pytorch.games.flatMap((game) => game.rounds);
const batch = {
  values: Float32Array.from(
    rounds.flatMap((row) => row.map((value, column) => (column < 3 ? value : value / 1e4))),
  ),
  width: 7,
  offsets: Int32Array.of(0, 4, 5, 14),
  labels: Int32Array.from(
    pytorch.games.flatMap((game) => game.rounds.map(() => labelOf(game.rank_by_player))),
  ),
};
const near = ({ values }) => values.map((value) => expect.closeTo(value, 5));

test.each(['auto', 'portable'])(
  "one pass over each game gives Mortal's logits, loss and gradients (%s)",
  async (kernels) => {
    await useDevice({ kernels });
    const model = Grp.from((await readWeightsFile(checkpoint)).weights);
    expect(model.config).toEqual({ hiddenSize: 5, layers: 3, players: 4 });
    expect([...model.logits(batch).dataSync()]).toEqual(near(pytorch.logits));
    const { value, grads } = tf.variableGrads(() => model.score(batch).loss, [...model.parameters.values()]);
    expect(value.arraySync()).toBeCloseTo(pytorch.loss, 5);
    expect([...model.parameters.keys()]).toEqual(Object.keys(pytorch.gradients));
    for (const [name, variable] of model.parameters) {
      expect([...grads[variable.name].dataSync()], name).toEqual(near(pytorch.gradients[name]));
    }
  },
);

test("the default network has Mortal's size and PyTorch's initial ranges, and releases its tensors", async () => {
  await useDevice();
  const before = tf.memory().numTensors;
  const model = new Grp();
  const weights = weightsOf(model.parameters);
  model.dispose();
  expect(tf.memory().numTensors).toBe(before);
  expect([...weights.values()].reduce((size, { values }) => size + values.length, 0)).toBe(58_584);
  expect(Math.max(...weights.get('rnn.weight_ih_l0').values)).toBeCloseTo(1 / 8, 2);
  expect(Math.min(...weights.get('fc.2.weight').values)).toBeCloseTo(-1 / Math.sqrt(128), 2);
});
