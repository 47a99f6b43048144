// What the file system shows of NVIDIA's cards and driver, before anything is loaded.
import { existsSync, readdirSync, readFileSync } from 'node:fs';

/** Windows lends this one to WSL. A Linux driver installed there would be found first, and cannot reach the card. */
const WSL_DRIVER = '/usr/lib/wsl/lib/libcuda.so.1';
const PCI = '/sys/bus/pci/devices';

const isWsl = (): boolean => existsSync('/dev/dxg');
const isContainer = (): boolean => ['/.dockerenv', '/run/.containerenv'].some((path) => existsSync(path));
const hasKernelModule = (): boolean =>
  ['/dev/nvidiactl', '/proc/driver/nvidia/version'].some((path) => existsSync(path));

/** A display controller of NVIDIA's, with or without a driver. */
function hasPciCard(): boolean {
  const starts = (device: string, file: string, text: string): boolean =>
    readFileSync(`${PCI}/${device}/${file}`, 'latin1').startsWith(text);
  try {
    return readdirSync(PCI).some(
      (device) => starts(device, 'vendor', '0x10de') && starts(device, 'class', '0x03'),
    );
  } catch {
    return false;
  }
}

export function driverPath(): string {
  if (process.env.MILLRACE_CUDA_DRIVER) return process.env.MILLRACE_CUDA_DRIVER;
  if (process.platform === 'win32') return `${process.env.SystemRoot}\\System32\\nvcuda.dll`;
  return existsSync(WSL_DRIVER) ? WSL_DRIVER : 'libcuda.so.1';
}

/** Whether there is a sign of an NVIDIA card that the user has not hidden. */
export function mayHaveCuda(): boolean {
  if (/^(-1)?$/.test(process.env.CUDA_VISIBLE_DEVICES ?? '0')) return false;
  // The second is where Docker Desktop puts the driver.
  const libraries = [driverPath(), ...(isWsl() ? ['/usr/lib/x86_64-linux-gnu/libcuda.so.1'] : [])];
  return libraries.some((path) => existsSync(path)) || hasKernelModule() || hasPciCard();
}

function wayToDriver(): string {
  if (process.env.MILLRACE_CUDA_DRIVER) return 'Correct MILLRACE_CUDA_DRIVER, or unset it.';
  if (process.platform === 'darwin') return 'macOS has no CUDA; use --device webgpu.';
  if (isContainer() && (hasKernelModule() || hasPciCard() || isWsl()))
    return 'Start the container with "--gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility", which needs the NVIDIA Container Toolkit on the host.';
  if (isWsl()) return 'Install NVIDIA\'s driver in Windows, not in WSL, and run "wsl --update".';
  if (hasKernelModule())
    return "Its kernel module is there without its library: install the driver's compute package (libcuda1 on Debian, libnvidia-compute on Ubuntu, nvidia-driver-cuda-libs on RHEL).";
  return hasPciCard()
    ? "There is an NVIDIA card: install NVIDIA's own driver, version 450 or later. No CUDA toolkit is needed."
    : "No NVIDIA card is to be seen. If there is one, install NVIDIA's driver.";
}

export const whyNoDriver = (loadError: string): string =>
  `NVIDIA's driver did not load (${loadError.replace(/^Failed to load shared library: /, '')}). ${wayToDriver()}`;
