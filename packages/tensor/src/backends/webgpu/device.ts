// Finds a GPU through Dawn. Nothing large is loaded before it is asked for.
import { DeviceError, type Gpu } from '../gpu.js';
import { wayToCard, whyNoDawn } from './host.js';

interface Dawn {
  create(options: string[]): GPU;
  globals: object;
}

/** Dawn shuts down when these are collected. */
const instances: GPU[] = [];

async function loadDawn(): Promise<Dawn> {
  try {
    const dawn = (await import('webgpu')) as unknown as Dawn;
    Object.assign(globalThis, dawn.globals);
    return dawn;
  } catch (error) {
    throw new DeviceError(whyNoDawn(String(error)));
  }
}

const isSoftware = ({ info }: GPUAdapter): boolean =>
  (info as { isFallbackAdapter?: boolean }).isFallbackAdapter === true ||
  /swiftshader|llvmpipe|lavapipe|software|basic render/i.test(
    `${info.architecture} ${info.device} ${info.description}`,
  );

/** WebGPU lists no adapters. It offers the most powerful and the most frugal, so those are numbers 0 and 1. */
async function findAdapters(dawn: Dawn): Promise<GPUAdapter[]> {
  if (instances.length === 0) instances.push(dawn.create([]));
  const found = new Map<string, GPUAdapter>();
  for (const powerPreference of ['high-performance', 'low-power'] as const) {
    const adapter = await instances[0].requestAdapter({ powerPreference });
    if (adapter && !found.has(adapter.info.device) && !(found.size > 0 && isSoftware(adapter)))
      found.set(adapter.info.device, adapter);
  }
  return [...found.values()];
}

export const countWebGpu = async (): Promise<number> => (await findAdapters(await loadDawn())).length;

export async function openWebGpu(index: number): Promise<Gpu> {
  const adapters = await findAdapters(await loadDawn());
  const adapter = adapters.at(index);
  if (!adapter) {
    throw new DeviceError(
      adapters.length > 0
        ? `WebGPU has no GPU ${index}: it offers ${adapters.length}, counted from 0.`
        : `WebGPU finds no GPU. ${wayToCard()}`,
    );
  }
  const { vendor, device, description } = adapter.info;
  return {
    description: [device || vendor, description].filter(Boolean).join(', '),
    standIn: isSoftware(adapter),
    fix: isSoftware(adapter) ? wayToCard() : undefined,
    kernels: 'wgsl',
    async use() {
      const [{ useAdapter }, { WGSL_KERNELS }] = await Promise.all([
        import('./backend.js'),
        import('./kernels.js'),
      ]);
      await useAdapter(adapter, WGSL_KERNELS);
    },
  };
}
