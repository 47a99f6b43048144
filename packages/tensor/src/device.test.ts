// The choice of a device, among made-up cards.
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { GPU_KINDS } from './backends/gpu-kinds.js';
import { DeviceError } from './backends/gpu.js';
import { useDevice, webGpuThreshold } from './device.js';

const LARGE = webGpuThreshold({ kernels: 'native' });
let opened;

/** For each backend its cards, or the error that counting them gives. A card is what it differs in, or an error. */
function host(cardsByKind) {
  for (const [name, kind] of Object.entries(GPU_KINDS)) {
    const cards = cardsByKind[name] ?? `${name} has no driver.`;
    if (name !== 'tensorflow') vi.spyOn(kind, 'mayBeThere').mockReturnValue(name in cardsByKind);
    vi.spyOn(kind, 'count').mockImplementation(async () => {
      if (typeof cards === 'string') throw new DeviceError(cards);
      return cards.length;
    });
    vi.spyOn(kind, 'open').mockImplementation(async (index) => {
      opened.push(`${name}:${index}`);
      const card = cards[index] ?? `There is no ${name}:${index}.`;
      if (typeof card === 'string') throw new DeviceError(card);
      return { description: `${name}:${index}`, standIn: false, use: async () => {}, ...card };
    });
  }
}

const auto = (options) => useDevice({ device: 'auto', ...options });

beforeEach(() => {
  opened = [];
  vi.stubEnv('MILLRACE_STAND_IN', undefined).stubEnv('CUDA_VISIBLE_DEVICES', undefined);
});
afterEach(() => vi.restoreAllMocks().unstubAllEnvs());

describe('auto', () => {
  it('takes cuda for a model of any size', async () => {
    host({ cuda: [{ memory: 5e9 }], webgpu: [{}] });
    for (const stepFlops of [undefined, 1, LARGE])
      expect(await auto({ stepFlops })).toEqual({
        name: 'cuda',
        description: 'cuda:0',
        standIn: false,
        threads: 1,
        count: 1,
        memory: 5e9,
      });
  });

  it('takes WebGPU only for large steps, whatever the number of threads, and never tensorflow', async () => {
    host({ webgpu: [{}], tensorflow: [{}] });
    for (const threads of [undefined, 1])
      for (const stepFlops of [undefined, 0.99 * LARGE])
        expect(await auto({ stepFlops, threads })).toEqual({
          name: 'cpu',
          kernels: 'native',
          threads: expect.any(Number),
        });
    expect(opened).toEqual([]);
    expect((await auto({ stepFlops: LARGE })).name).toBe('webgpu');
  });

  it.each([
    ['cannot be counted', 'The driver is too old.'],
    ['cannot be opened', ['The driver is too old.']],
    ['cannot be started', [{ use: () => Promise.reject(new DeviceError('The driver is too old.')) }]],
  ])('says why it passes over a card that %s', async (_, cuda) => {
    host({ cuda, webgpu: [{}] });
    const warning = 'A GPU is present but cannot be used. The driver is too old.';
    expect(await auto()).toMatchObject({ name: 'cpu', warning });
    expect(await auto({ stepFlops: LARGE })).toMatchObject({ name: 'webgpu', warning });
    expect(await useDevice({ device: 'gpu' })).toMatchObject({ name: 'webgpu', warning });
  });

  it('goes on to a card that works', async () => {
    host({ cuda: ['It is full.', {}] });
    expect(await auto()).toMatchObject({
      description: 'cuda:1',
      warning: expect.stringContaining('It is full.'),
    });
    await expect(useDevice({ device: 'cuda' })).rejects.toThrow('It is full.');
  });

  it('takes no stand-in, and speaks of one only where it hides a card', async () => {
    vi.stubEnv('MILLRACE_STAND_IN', '1');
    host({ cuda: [{ standIn: true }], webgpu: [{ standIn: true, fix: 'Give the container graphics.' }] });
    expect(await auto()).not.toHaveProperty('warning');
    expect(await auto({ stepFlops: LARGE })).toMatchObject({
      name: 'cpu',
      warning: expect.stringMatching(/stand-in.*Give the container graphics\.$/),
    });
  });
});

it('gpu is cuda, or else WebGPU, and never the CPU or tensorflow', async () => {
  host({ cuda: [{}, {}], webgpu: [{}] });
  expect((await useDevice({ device: 'GPU:1' })).description).toBe('cuda:1');
  host({ webgpu: [{}] });
  expect(await useDevice({ device: 'gpu' })).not.toHaveProperty('warning');
  host({ tensorflow: [{}] });
  await expect(useDevice({ device: 'gpu' })).rejects.toThrow(
    /cuda has no driver. webgpu has no driver.*--device cpu/,
  );
});

describe.each(Object.keys(GPU_KINDS))('ranks on %s', (device) => {
  beforeEach(() => host({ [device]: [{}, {}] }));

  it('open their own card alone, and say so when they must share', async () => {
    const warnings = [];
    for (const localRank of [0, 1, 2, 3]) warnings.push((await useDevice({ device, localRank })).warning);
    expect(opened).toEqual([0, 1, 0, 1].map((index) => `${device}:${index}`));
    const shares = expect.stringContaining(`more ranks than the 2 cards that ${device} finds`);
    expect(warnings).toEqual([undefined, undefined, shares, shares]);
  });

  it('say so when they are all given one card', async () => {
    expect(await useDevice({ device: `${device}:0`, localRank: 1 })).toMatchObject({
      description: `${device}:0`,
      warning: expect.stringContaining('all share that card'),
    });
  });
});
