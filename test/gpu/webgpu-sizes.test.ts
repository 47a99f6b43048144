// WebGPU at the sizes where a dispatch, a buffer or a single thread runs out, and where sums could change their order.
import { useDevice } from '@millrace/tensor';
import { compareWithCpu, OPERATION_TOLERANCE } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { expect, test, vi } from 'vitest';
import { convolutionCase } from '../../packages/tensor/dist/comparison/cases.js';
import { linkCases } from '../../packages/tensor/dist/comparison/graph-cases.js';
import { traced } from '../../packages/tensor/dist/comparison/inputs.js';

process.env.MILLRACE_STAND_IN = '1';
await useDevice({ device: 'webgpu' });
const shaders = vi.spyOn(GPUDevice.prototype, 'createShaderModule');

async function expectAgreement(cases) {
  for (const { name, error } of await compareWithCpu('webgpu', cases))
    expect(error, name).toBeLessThan(OPERATION_TOLERANCE);
}

test.each([
  ['65,536 pairs, one more than a dispatch has along an axis', [3, 50, 40, 4, 2 ** 16], true],
  ['several slices of pairs', [5, 50, 40, 3, 2 ** 18 + 777], false],
  ['relations and nodes with no pair', [9, 30, 20, 70, 4], true],
])('each decoder scores %s', (_, sizes, symmetric) => expectAgreement(linkCases(sizes, symmetric)));

test("a convolution's batch may be many slices, and an image may span two", () =>
  expectAgreement({
    large: convolutionCase([7, 151, 153, 3], [2, 5], { padding: 2 }),
    pooled: convolutionCase([3, 60, 61, 8], [3, 11], { padding: 5, pool: 2, flatten: true }),
    ragged: convolutionCase([2, 17, 14, 2], [70, 2], { stride: 3, padding: 2, pool: 3, activation: 'relu' }),
  }));

test("no thread sums a whole batch for a convolution's weight", async () => {
  await useDevice({ device: 'webgpu' });
  const dispatches = vi.spyOn(tf.backend(), 'forGroups');
  tf.dispose(tf.tidy(convolutionCase([20, 32, 32, 1], [4, 3], { padding: 1 })));
  const overPlaces = dispatches.mock.calls.filter(([, { ints }]) => ints.k === 20 * 32 * 32);
  dispatches.mockRestore();
  expect(overPlaces.map(([groups, { ints }]) => [groups, ints.partDepth])).toEqual([[20, 1024]]);
});

test('a long sum has the same bits at each call, in our kernels and in stock products', async () => {
  await useDevice({ device: 'webgpu' });
  const cases = {
    ...linkCases([3, 9, 13, 16, 9000], true),
    convolution: convolutionCase([40, 12, 12, 3], [8, 3], { pool: 2 }),
    product: traced(
      [
        [9000, 16],
        [9000, 16],
      ],
      (a, b) => tf.matMul(a, b, true),
    ),
  };
  async function valuesOf(compute) {
    const tensors = tf.tidy(compute);
    const values = await Promise.all(tensors.map((tensor) => tensor.data()));
    tf.dispose(tensors);
    return Buffer.concat(values.map((array) => Buffer.from(array.slice().buffer)));
  }
  for (const [name, compute] of Object.entries(cases)) {
    const first = await valuesOf(compute);
    for (let call = 0; call < 3; call++) expect(first.equals(await valuesOf(compute)), name).toBe(true);
  }
  // A stand-in with few cores may keep the order of atomic sums by chance.
  const sources = shaders.mock.calls.map(([{ code }]) => code);
  expect(sources.length).toBeGreaterThan(0);
  expect(sources.filter((code) => code.includes('atomic'))).toEqual([]);
});
