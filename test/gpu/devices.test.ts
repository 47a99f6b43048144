// setup, doctor and auto through the command, on the stand-ins.
import { join } from 'node:path';
import { GPU_KINDS, OPERATION_CASES } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test, vi } from 'vitest';
import { command, MODEL_CASES, MODEL_TOLERANCE, prepareCase } from '../../tools/dist/gpu/models.js';
import { json, refusal, run, set } from '#support/command.js';
import { posing } from '#support/cuda.js';
import { scratch } from '#support/scratch.js';

describe.concurrent('setup cuda', () => {
  test('compiles the kernels for the card that is named, and compares each operation', async () => {
    const report = await json(['setup', 'cuda:1'], posing({ CARDS: 2 }));
    expect(report).toMatchObject({
      device: 'cuda:1',
      description: expect.stringContaining('stand-in 1'),
      stand_in: true,
      ok: true,
    });
    expect(report.kernels).toBeGreaterThan(0);
    expect(report.operations.map(({ name }) => name)).toEqual(Object.keys(OPERATION_CASES));
    expect(report.stderr).toMatch(/^attention +ok +\d\.\de-\d+$/m);
  });

  test('fails on a card whose kernels compute nothing', async () => {
    const { status, stdout, stderr } = await run(['setup', 'cuda', '--json'], posing({ IDLE: 1 }));
    expect([status, JSON.parse(stdout).ok], stderr).toEqual([2, false]);
    expect(stderr).toMatch(/^attention +FAILED[^]*^Error: .*differ from the CPU.*attention/m);
  });

  test('refuses an old card, and the flags that tensorflow has taken', async () => {
    expect(await refusal(['setup', 'cuda'], posing({ CAPABILITY: 6.1 }))).toMatch(/too old.*--device webgpu/);
    expect(await refusal(['setup', 'cuda', '--from', '.'])).toContain('millrace setup tensorflow --from');
  });
});

test('doctor lists each card of each backend, and auto takes no stand-in', async () => {
  const { devices, auto } = await json(['doctor'], posing({ CARDS: 2 }));
  expect(devices.map(({ device }) => device)).toEqual(['cpu', 'cuda', 'cuda:1', 'webgpu', 'tensorflow']);
  expect(devices[2]).toMatchObject({
    status: 'stand-in',
    kernels: 'ptx',
    count: 2,
    detail: expect.stringMatching(/stand-in 1.*GB free/),
  });
  expect(auto).toBe('cpu');
});

describe('auto, with software Vulkan passed off as a card', () => {
  const { open } = GPU_KINDS.webgpu;
  vi.spyOn(GPU_KINDS.cuda, 'mayBeThere').mockReturnValue(false);
  vi.spyOn(GPU_KINDS.webgpu, 'mayBeThere').mockReturnValue(true);
  vi.spyOn(GPU_KINDS.webgpu, 'open').mockImplementation(async (index) => ({
    ...(await open(index)),
    standIn: false,
  }));

  test.each(Object.keys(MODEL_CASES))('keeps a small %s on the CPU', async (name) => {
    await (
      await prepareCase(name, scratch())
    )('run', 'auto', 1);
    expect(tf.getBackend()).toMatch(/^millrace/);
  });

  test('moves a network with large batches to WebGPU, also to resume and to evaluate', async () => {
    const folder = scratch();
    await prepareCase('embedding', folder);
    // The data is far less than one such batch, which keeps the test short.
    const settings = set({
      'model.hidden': '[24]',
      'train.batch_size': 2 ** 20,
      'schedule.name': 'constant',
    });
    const train = (device, steps) =>
      command(
        'train',
        'embedding',
        '--data',
        join(folder, 'data'),
        '--out',
        join(folder, device),
        '--device',
        device,
        '--steps',
        steps,
        ...settings,
      );
    const expected = await train('cpu', 4);
    expect((await train('auto', 2)).device).toBe('webgpu');
    const resumed = await train('auto', 4);
    expect(resumed.device).toBe('webgpu');
    expect(Math.abs(resumed.val.loss - expected.val.loss)).toBeLessThan(MODEL_TOLERANCE * expected.val.loss);
    const { loss } = await command('eval', join(folder, 'cpu'), '--device', 'auto');
    expect(tf.getBackend()).toBe('webgpu');
    expect(Math.abs(loss - expected.val.loss)).toBeLessThan(MODEL_TOLERANCE * expected.val.loss);
  });
});
