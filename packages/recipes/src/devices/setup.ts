import { lockFolder } from '@millrace/core/internal';
import type { Device } from '@millrace/tensor';
import type { setUpTensorflow } from '@millrace/tensor/internal';
import type { Log } from '../log.js';
import { count } from '../numbers.js';

interface CudaCheck extends Pick<Device, 'description' | 'standIn' | 'memory'> {
  readonly kernels: number;
  readonly tolerance: number;
  readonly operations: readonly { name: string; error: number; tolerance: number; ok: boolean }[];
}

/** Nothing is installed: the driver keeps what it compiles. */
export async function checkCuda(device: string, log: Log): Promise<CudaCheck> {
  const { useDevice } = await import('@millrace/tensor');
  const { BF16_CASES, compareWithCpu, hasFastBf16, loadCudaKernels, OPERATION_TOLERANCE } =
    await import('@millrace/tensor/internal');
  const { description, standIn, memory, warning } = await useDevice({ device });
  if (warning) log.warn(warning);
  log.info(`Compiling the kernels for ${description} ...`);
  const kernels = loadCudaKernels();
  log.info('Comparing each operation and its gradients with the CPU ...');
  const compared = await compareWithCpu(device);
  if (hasFastBf16()) compared.push(...(await compareWithCpu(device, BF16_CASES, 'bf16')));
  const operations = compared.map((result) => ({ ...result, ok: result.error < result.tolerance }));
  return { description, standIn, memory, kernels, tolerance: OPERATION_TOLERANCE, operations };
}

export async function installTensorflow(
  options: { readonly from?: string; readonly sha256?: string; readonly signal: AbortSignal },
  log: Log,
): ReturnType<typeof setUpTensorflow> {
  const tensor = await import('@millrace/tensor/internal');
  const lock = await lockFolder(tensor.tensorflowHome());
  const progress = log.progress?.('Downloading');
  try {
    return await tensor.setUpTensorflow({
      ...options,
      onBytes: (done, total) => progress?.update(done, total, () => `${count(done / 1e6)} MB`),
      onStage(stage) {
        progress?.clear();
        log.info(`${stage} ...`);
      },
    });
  } finally {
    progress?.clear();
    lock.release();
  }
}
