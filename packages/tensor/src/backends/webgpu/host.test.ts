import { afterEach, expect, it, vi } from 'vitest';
import { mayHaveWebGpu, wayToCard, whyNoDawn } from './host.js';

const files = vi.hoisted(() => ({ present: [], closed: false }));
vi.mock('node:fs', async (original) => ({
  ...(await original()),
  existsSync: (path) => files.present.some((file) => file.startsWith(path)),
  readdirSync: (path) =>
    files.present.filter((file) => file.startsWith(path)).map((file) => file.slice(path.length + 1)),
  accessSync() {
    if (files.closed) throw new Error('EACCES');
  },
}));
afterEach(() => vi.unstubAllEnvs());

it.runIf(process.platform === 'linux').each([
  [[], false, false, /Install.*libvulkan1/],
  [['/dev/dri/card0'], false, false, /Install/],
  [['/dev/dri/renderD128'], false, true, /Install.*mesa-vulkan-drivers/],
  [['/dev/dri/renderD128'], true, true, /may not open \/dev\/dri\/renderD128.*group/],
  [['/dev/nvidiactl'], false, true, /Install.*NVIDIA's/],
  [['/dev/nvidiactl', '/.dockerenv'], false, true, /NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics/],
  [['/run/.containerenv'], false, false, /--device \/dev\/dri/],
  [['/dev/dxg', '/.dockerenv'], false, true, /WSL.*--device cuda/],
])('fits the fix to a host with %j', (present, closed, hasCard, fix) => {
  Object.assign(files, { present, closed });
  vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  expect(mayHaveWebGpu()).toBe(hasCard);
  expect(wayToCard()).toMatch(fix);
  vi.stubEnv('CUDA_VISIBLE_DEVICES', '');
  expect(mayHaveWebGpu()).toBe(false);
});

it.each([
  ["/lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by dawn.node)", /GCC 12.*LD_PRELOAD/],
  ["/lib64/libc.so.6: version `GLIBC_2.34' not found (required by dawn.node)", /glibc 2.34/],
  ["Cannot find module '/x/webgpu/dist/linux-riscv64/dawn.node'\nRequire stack:", /has no build for/],
  ["Cannot find package 'webgpu' imported from /x", /without --omit=optional/],
])('says what to do about "%s"', (error, fix) => expect(whyNoDawn(error)).toMatch(fix));
