// What no stand-in can show: cards and their failures, from a made-up nvidia-smi and a made-up binding.
import { mkdirSync, mkdtempSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { loadBinding } from './binding.js';
import { visibleCards } from './cards.js';
import { countTensorflow, openTensorflow } from './device.js';
import { tensorflowHome, installationIn } from './installation.js';
import { placeLibrary } from './library.js';

let folder;

function write(path, text = '') {
  mkdirSync(join(path, '..'), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
  return path;
}

const driver = (script) => write(join(folder, 'nvidia-smi'), `#!/bin/sh\n${script}\n`);

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  vi.stubEnv('PATH', folder).stubEnv('XDG_CACHE_HOME', folder).stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  driver('echo "GPU-aa11, NVIDIA A10, 8.6"; echo "GPU-bb22, NVIDIA H100, 9.0"');
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

it.each([
  [undefined, ['GPU-aa11', 'GPU-bb22']],
  ['1, 0', ['GPU-bb22', 'GPU-aa11']],
  ['GPU-bb', ['GPU-bb22']],
  ['MIG-cc33', ['MIG-cc33']],
  ['0,7,1', ['GPU-aa11']],
  ['-1', []],
  ['', []],
])('reads CUDA_VISIBLE_DEVICES=%s as CUDA does', (wanted, ids) => {
  vi.stubEnv('CUDA_VISIBLE_DEVICES', wanted);
  expect(visibleCards().map(({ id }) => id)).toEqual(ids);
});

it('lists the cards of a driver that does not know their capability', () => {
  driver('case $1 in *compute_cap) exit 2;; esac; echo "GPU-aa11, Tesla T4"');
  expect(visibleCards()).toEqual([{ id: 'GPU-aa11', name: 'Tesla T4', capability: NaN }]);
});

it('says why a card cannot be used, and the fix', async () => {
  await expect(openTensorflow(0)).rejects.toThrow(/not set up for the NVIDIA A10.*millrace setup tensorflow/);
  await expect(openTensorflow(1)).rejects.toThrow(/H100 is too new.*--device cuda/);
  await expect(openTensorflow(2)).rejects.toThrow('There is no tensorflow:2: the last is tensorflow:1.');
  driver('exit 9');
  await expect(openTensorflow(0)).rejects.toThrow(/install NVIDIA's driver/);
});

it('counts cards without loading, and does not load the released library on a card that is too new', async () => {
  const { binding, library } = installationIn();
  write(binding, 'damaged');
  symlinkSync(
    write(join(library, 'lib', 'libtensorflow.so.2.9.1')),
    join(library, 'lib', 'libtensorflow.so'),
  );
  expect(await countTensorflow()).toBe(2);
  await expect(openTensorflow(1)).rejects.toThrow(/too new/);
  await expect(openTensorflow(0)).rejects.toThrow(/did not load.*"millrace setup tensorflow" again/);
});

it('names the C++ runtime to preload', () => {
  const runtime = write(join(folder, 'lib', 'libstdc++.so.6'));
  const binding = write(join(folder, 'old.cjs'), 'throw new Error("version GLIBCXX_3.4.32 not found")');
  expect(() => loadBinding({ binding, library: folder }, undefined)).toThrow(`LD_PRELOAD=${runtime}`);
});

it("shows libtensorflow one card, and tells the card's failures from ours", () => {
  const source = `const fail = (text) => { throw new Error("Invalid TF_Status: " + text) };
    module.exports = { seen: process.env.CUDA_VISIBLE_DEVICES, executeOp: fail, createTensor: fail, tensorDataSync: fail }`;
  const binding = loadBinding(
    { binding: write(join(folder, 'fake.cjs'), source), library: folder },
    'GPU-bb22',
  );
  expect([binding.seen, process.env.CUDA_VISIBLE_DEVICES]).toEqual(['GPU-bb22', undefined]);
  const failure = (name, message) =>
    expect.objectContaining({ name, message: expect.stringMatching(message) });
  expect(() => binding.createTensor('13\nMessage: Dst tensor is not initialized.')).toThrow(
    failure('DeviceError', /ran out of memory/),
  );
  expect(() => binding.tensorDataSync('13\nMessage: CUDA_ERROR_ECC_UNCORRECTABLE')).toThrow(
    failure('DeviceError', /stopped working \(CUDA_ERROR_ECC/),
  );
  expect(() => binding.executeOp('3\nMessage: Incompatible shapes')).toThrow(failure('Error', /^Invalid/));
});

it.each(['', 'lib', 'lib/libtensorflow.so'])(
  'links a libtensorflow that is named by "PREFIX/%s"',
  async (part) => {
    const [prefix, link] = [join(folder, 'a prefix'), join(tensorflowHome(), 'link')];
    for (const path of [
      'lib/libtensorflow.so',
      'lib/libtensorflow_framework.so',
      'include/tensorflow/c/eager/c_api.h',
    ])
      write(join(prefix, path));
    mkdirSync(tensorflowHome(), { recursive: true });
    await placeLibrary(join(prefix, part), link, {});
    expect(readlinkSync(link)).toBe(prefix);
  },
);
