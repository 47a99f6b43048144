// What the file system shows of a GPU, and so why Dawn may not reach it.
import { accessSync, constants, existsSync, readdirSync } from 'node:fs';

const isWsl = (): boolean => existsSync('/dev/dxg');
const isContainer = (): boolean => ['/.dockerenv', '/run/.containerenv'].some((path) => existsSync(path));
const hasNvidia = (): boolean => existsSync('/dev/nvidiactl');

/** A server's display chip has an entry in /dev/dri too, but none of these. */
function renderNodes(): string[] {
  const names = existsSync('/dev/dri') ? readdirSync('/dev/dri') : [];
  return names.filter((name) => name.startsWith('renderD')).map((name) => `/dev/dri/${name}`);
}

function isClosed(path: string): boolean {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return false;
  } catch {
    return true;
  }
}

/** Whether there is a sign of a GPU. Hiding all cards from CUDA is how people ask for the CPU, so it counts here too. */
export function mayHaveWebGpu(): boolean {
  if (/^(-1)?$/.test(process.env.CUDA_VISIBLE_DEVICES ?? '0')) return false;
  return process.platform !== 'linux' || hasNvidia() || isWsl() || renderNodes().length > 0;
}

/** For when Dawn finds no adapter, or only software. */
export function wayToCard(): string {
  if (process.platform !== 'linux') return "Install the card's own driver.";
  if (isWsl()) return 'WSL has no Vulkan driver that WebGPU can use. For an NVIDIA card, use --device cuda.';
  if (isContainer() && hasNvidia())
    return 'Start the container with "--gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics", and install libvulkan1, libegl1 and libxext6 in it.';
  const closed = renderNodes().find(isClosed);
  if (closed)
    return `You may not open ${closed}: join the group that owns it, usually render, and log in again.`;
  const install = `the card's Vulkan driver (${hasNvidia() ? "the graphics part of NVIDIA's" : 'mesa-vulkan-drivers for AMD and Intel'}) and the loader, libvulkan1`;
  if (!isContainer() || renderNodes().length > 0) return `Install ${install}.`;
  return `Give the container the card, with "--device /dev/dri" or, for NVIDIA's, "--gpus all -e NVIDIA_DRIVER_CAPABILITIES=all", and install in it ${install}.`;
}

export function whyNoDawn(loadError: string): string {
  const cause = `The npm package webgpu did not load (${loadError.split('\n')[0]}).`;
  const otherwise = 'For an NVIDIA card, --device cuda needs none of this.';
  if (/GLIBCXX_|CXXABI_/.test(loadError))
    return `${cause} It needs the C++ runtime of GCC 12 or later: install conda-forge's libstdcxx, and put LD_PRELOAD=PREFIX/lib/libstdc++.so.6 before the command. ${otherwise}`;
  if (/GLIBC_|ld-linux/.test(loadError))
    return `${cause} It needs glibc 2.34 or later: run Millrace in a container of Debian 12 or Ubuntu 22.04, or newer. ${otherwise}`;
  if (/Cannot find module '.*dawn\.node'/.test(loadError))
    return `${cause} It has no build for ${process.platform} on ${process.arch}. ${otherwise}`;
  return `${cause} Install Millrace again without --omit=optional.`;
}
