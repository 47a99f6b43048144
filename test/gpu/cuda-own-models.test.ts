// Users' own TensorFlow.js networks on the CUDA stand-in beside the CPU.
import { useDevice } from '@millrace/tensor';
import { compareWithCpu, OPERATION_TOLERANCE } from '@millrace/tensor/internal';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { filter, lastValueFrom, toArray } from 'rxjs';
import { afterEach, expect, test, vi } from 'vitest';
import { posing } from '#support/cuda.js';
import { scratch } from '#support/scratch.js';
import { LAYER_CASES } from '../../packages/tensor/src/testing/layer-cases.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';
import { MODEL_TOLERANCE } from '../../tools/dist/gpu/models.js';
import { NETWORKS } from '../../tools/dist/own/networks.js';
import { jobOnNoise } from '../../tools/dist/own/training.js';

Object.assign(process.env, posing().env);
afterEach(() => vi.restoreAllMocks());

test("layers give the CPU's outputs and gradients", async () => {
  const results = await compareWithCpu('cuda', LAYER_CASES);
  expect(results.filter(({ error }) => !(error < OPERATION_TOLERANCE))).toEqual([]);
});

const STEPS = 5;

test.each(Object.keys(NETWORKS))(
  "%s has the CPU's losses, and reads nothing back inside a step",
  async (name) => {
    let start;
    async function lossesOn(device, onStep = () => {}) {
      await useDevice({ device });
      const { model, data } = jobOnNoise(name, 2);
      const variables = [...model.parameters.values()];
      start ??= variables.map((variable) => variable.dataSync());
      variables.forEach((variable, i) => variable.assign(tf.tensor(start[i], variable.shape)));
      const watched = { ...model, score: (...args) => (onStep(), model.score(...args)) };
      const settings = { train: { steps: STEPS, log_every: STEPS, val_every: STEPS } };
      const steps = train({ model: watched, data, settings, out: scratch() }).pipe(
        filter(({ type }) => type === 'step'),
      );
      return (await lastValueFrom(steps.pipe(toArray()))).map(({ loss }) => loss);
    }
    const [expected, readBacks] = [await lossesOn('cpu'), []];
    const losses = await lossesOn('cuda', () => readBacks.push(takeCounters().readBacks));
    expect(Math.max(...expected.map((loss, i) => Math.abs(loss - losses[i])))).toBeLessThan(MODEL_TOLERANCE);
    expect(readBacks.slice(1)).toEqual(Array(STEPS - 1).fill(0));
  },
);
