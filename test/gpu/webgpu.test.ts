// WebGPU beside the CPU, on a real GPU or on software Vulkan.
import { join } from 'node:path';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { compareWithCpu, OPERATION_TOLERANCE } from '@millrace/tensor/internal';
import { latestCheckpoint } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, test, vi } from 'vitest';
import {
  checkModel,
  command,
  MODEL_CASES,
  MODEL_TOLERANCE,
  prepareCase,
} from '../../tools/dist/gpu/models.js';
import { json, refusal } from '../support/command.js';
import { trainGrp } from '../support/grp-steps.js';
import { scratch } from '../support/scratch.js';

process.env.MILLRACE_STAND_IN = '1';
const device = await useDevice({ device: 'webgpu' });
afterEach(() => vi.restoreAllMocks());

test('each fused operation and gradient agrees with the CPU', async () => {
  for (const { name, error } of await compareWithCpu('webgpu'))
    expect(error, name).toBeLessThan(OPERATION_TOLERANCE);
});

test.each(Object.keys(MODEL_CASES))(
  "%s has the CPU's losses, a flat tensor count, no fall-back and no atomic sum",
  async (name) => {
    const shaders = vi.spyOn(GPUDevice.prototype, 'createShaderModule');
    const { error, tensors, fallBacks } = await checkModel(name, 'webgpu');
    expect(error).toBeLessThan(MODEL_TOLERANCE);
    expect([tensors, fallBacks]).toEqual([Array(3).fill(tensors[0]), 0]);
    expect(shaders.mock.calls.filter(([{ code }]) => code.includes('atomic'))).toEqual([]);
  },
);

test('a run moves from device to device, and its text is the same on each', async () => {
  const folder = scratch();
  const trainOn = await prepareCase('llama', folder);
  const expected = await trainOn('cpu', 'cpu');
  await trainOn('mixed', 'cpu', 6);
  await trainOn('mixed', 'webgpu', 13);
  const mixed = await trainOn('mixed', 'cpu');
  expect(mixed).toEqual(expected.map((loss) => expect.closeTo(loss, 3)));
  const predict = (name) => command('predict', join(folder, 'mixed'), '--max-tokens', 20, '--device', name);
  expect(await predict('webgpu')).toEqual(await predict('cpu'));
});

test('a GRP step is at most 40 dispatches, whatever the length of the games', async () => {
  const dispatches = vi.spyOn(GPUComputePassEncoder.prototype, 'dispatchWorkgroups');
  const counts = [];
  for (const rounds of [1, 11, 40]) {
    await trainGrp('webgpu', rounds, { steps: 1 });
    counts.push(dispatches.mock.calls.length);
    dispatches.mockClear();
  }
  expect(counts).toEqual(Array(3).fill(counts[0]));
  expect(counts[0]).toBeGreaterThan(0);
  expect(counts[0]).toBeLessThanOrEqual(40);
});

test('nothing is read back between log lines, also with clipping', async () => {
  const [steps, readAt] = [vi.spyOn(Grp.prototype, 'score'), new Set()];
  const { mapAsync } = GPUBuffer.prototype;
  vi.spyOn(GPUBuffer.prototype, 'mapAsync').mockImplementation(function (...args) {
    readAt.add(steps.mock.calls.length);
    return mapAsync.apply(this, args);
  });
  const events = await trainGrp('webgpu', 2, { steps: 40, log_every: 20, val_every: 40, clip_norm: 1 });
  expect([...readAt]).toEqual([20, 40]);
  expect(events.filter(({ type }) => type === 'step').map(({ step }) => step)).toEqual(
    Array.from({ length: 40 }, (_, i) => i + 1),
  );
});

test('a tensor beyond the limit is refused, and the device goes on', async () => {
  await useDevice({ device: 'webgpu' });
  const side = Math.ceil(Math.sqrt(tf.backend().largestBuffer / 4)) + 1;
  expect(() => tf.tidy(() => tf.ones([side, 1]).add(tf.ones([1, side])))).toThrow(
    /larger than the \d+ MB that this GPU allows.*train\.batch_size/,
  );
  expect([...(await tf.ones([2]).add(1).data())]).toEqual([2, 2]);
});

test.runIf(device.standIn)('a stand-in is never taken for a GPU', async () => {
  const folder = scratch();
  await prepareCase('classifier', folder);
  const args = ['train', 'classifier', '--data', join(folder, 'data'), '--out', scratch(), '--steps', 1];
  const env = { MILLRACE_STAND_IN: undefined };
  expect(await refusal([...args, '--device', 'webgpu'], { env })).toContain('only a software stand-in');
  expect(await json(args)).toMatchObject({ device: 'cpu', kernels: 'native' });
  expect(device.warning).toContain('no GPU but a software stand-in');
});

// These two spoil the backend, so they come last and each starts a new one.
test.each([
  [(gpu) => gpu.destroy(), /The GPU was lost/],
  // What a driver reports when an allocation fails.
  [
    (gpu) => vi.spyOn(gpu, 'popErrorScope').mockResolvedValueOnce({ message: 'no memory' }),
    /run out of memory/,
  ],
])(
  'a failure of the device is a clear error, with the last checkpoint intact (%#)',
  async (fail, message) => {
    const out = scratch();
    const onEvent = ({ type, step }) => type === 'checkpoint' && step === 4 && fail(tf.backend().device);
    await expect(
      trainGrp('webgpu', 2, { steps: 9, checkpoint_every: 2 }, { onEvent, out }),
    ).rejects.toMatchObject({
      name: 'DeviceError',
      message: expect.stringMatching(message),
    });
    expect((await latestCheckpoint(out)).checkpoint.step).toBe(4);
    tf.removeBackend('webgpu');
  },
);
