// A stock kernel is a pass of its own over memory, so the built-in models' steps are kept to fused operations.
import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { scratch } from '../support/scratch.js';
import { MODEL_CASES, prepareCase } from '../../tools/dist/gpu/models.js';
import { beforeEachStep } from '../../tools/dist/steps.js';

/** These touch no values. */
const FREE = ['Identity', 'Reshape'];

/** Decagon joins its families' logits, and the Llama's Muon takes each matrix's direction out of a batch of them. */
const STOCK = { decagon: ['Concat', 'SplitV'], llama: ['Slice'] };

/** The stock kernels that compute on more than one value in a step, which runs without a pause. */
function watchSteps(isInStep = false) {
  const engine = tf.engine();
  const runKernel = engine.runKernel.bind(engine);
  const seen = { steps: 0, kernels: new Set() };
  const stop = beforeEachStep(() => {
    seen.steps++;
    isInStep = true;
    queueMicrotask(() => (isInStep = false));
  });
  onTestFinished(stop);
  vi.spyOn(engine, 'runKernel').mockImplementation((name, inputs, attributes) => {
    const tensors = Object.values(inputs).filter(Boolean);
    const isOurs = name === 'Add' && `${inputs.a.shape}` === `${inputs.b.shape}`;
    if (isInStep && !isOurs && !FREE.includes(name) && tensors.some(({ size }) => size > 1))
      seen.kernels.add(name);
    return runKernel(name, inputs, attributes);
  });
  return seen;
}

afterEach(() => vi.restoreAllMocks());

// A factorisation's time is in its dense products, and its small vectors go through stock kernels.
const FUSED = Object.keys(MODEL_CASES).filter((name) => name !== 'factorisation');

test.each(FUSED)('the stock kernels in a step of %s on the CPU', async (name) => {
  const train = await prepareCase(name, scratch());
  const seen = watchSteps();
  await train('run', 'cpu', 2);
  expect(seen.steps).toBe(2);
  expect([...seen.kernels].sort()).toEqual(STOCK[name] ?? []);
});

test('a stock kernel in a step would be seen', () => {
  const seen = watchSteps(true);
  tf.tidy(() => tf.grad((x) => x.transpose().sum())(tf.ones([2, 3])));
  expect([...seen.kernels]).toContain('Transpose');
});
