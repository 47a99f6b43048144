import { afterEach, expect, test, vi } from 'vitest';
import { driverPath, mayHaveCuda, whyNoDriver } from './host.js';

let files = {};
vi.mock('node:fs', () => ({
  existsSync: (path) => path in files,
  readdirSync: () => ['0000:01:00.0'],
  readFileSync: (path) => files[path] ?? '0x0000',
}));
afterEach(() => vi.unstubAllEnvs());

const CARD = {
  '/sys/bus/pci/devices/0000:01:00.0/vendor': '0x10de\n',
  '/sys/bus/pci/devices/0000:01:00.0/class': '0x030200\n',
};

function onHost(present, env = {}) {
  files = present;
  for (const name of ['MILLRACE_CUDA_DRIVER', 'CUDA_VISIBLE_DEVICES']) vi.stubEnv(name, env[name]);
}

test.runIf(process.platform === 'linux').each([
  ['no card', {}, false, /No NVIDIA card/],
  ['a container on a host with no card', { '/.dockerenv': '' }, false, /No NVIDIA card/],
  ['a card with no driver', CARD, true, /install NVIDIA's own driver/],
  ['a kernel module with no library', { ...CARD, '/dev/nvidiactl': '' }, true, /libnvidia-compute/],
  ['a container that was given no card', { ...CARD, '/.dockerenv': '' }, true, /--gpus all/],
  [
    'a container without the compute capability',
    { '/dev/nvidiactl': '', '/.dockerenv': '' },
    true,
    /CAPABILITIES=compute/,
  ],
  ["WSL with another maker's card", { '/dev/dxg': '' }, false, /in Windows, not in WSL/],
])('%s is told apart', (_, present, mayHave, fix) => {
  onHost(present);
  expect(mayHaveCuda()).toBe(mayHave);
  expect(whyNoDriver('libcuda.so.1: cannot open shared object file')).toMatch(fix);
});

test("WSL takes Windows's driver", () => {
  onHost({ '/dev/dxg': '', '/usr/lib/wsl/lib/libcuda.so.1': '' });
  expect([mayHaveCuda(), driverPath()]).toEqual([true, '/usr/lib/wsl/lib/libcuda.so.1']);
});

test.each(['', '-1'])(
  'a card that CUDA_VISIBLE_DEVICES="%s" hides is not looked for',
  (CUDA_VISIBLE_DEVICES) => {
    onHost(CARD, { CUDA_VISIBLE_DEVICES });
    expect(mayHaveCuda()).toBe(false);
  },
);
