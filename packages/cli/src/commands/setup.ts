import { UserError } from '@millrace/core';
import { lockFolder } from '@millrace/core/internal';
import { DeviceError, useDevice } from '@millrace/tensor';
import {
  compareWithCpu,
  loadCudaKernels,
  OPERATION_TOLERANCE,
  setUpTensorflow,
  tensorflowHome,
} from '@millrace/tensor/internal';
import { interruptible } from '../interrupt.js';
import { Progress } from '../progress.js';
import { count, counted, printResult, say, table, warn } from '../terminal.js';

interface Flags {
  readonly from?: string;
  readonly sha256?: string;
  readonly json?: boolean;
}

/** Nothing is installed: the driver keeps what it compiles. */
async function checkCuda(device: string, flags: Flags): Promise<void> {
  if (flags.from !== undefined || flags.sha256 !== undefined) {
    throw new UserError(
      `"setup ${device}" takes no --from or --sha256, since cuda needs only NVIDIA's driver. The device that runs on libtensorflow ` +
        'is now tensorflow: run "millrace setup tensorflow --from SOURCE", and use --device tensorflow.',
    );
  }
  const { description, standIn, memory, warning } = await useDevice({ device });
  if (warning) warn(warning);
  say(`Compiling the kernels for ${description} ...`);
  const kernels = loadCudaKernels();
  say('Comparing each operation and its gradients with the CPU ...');
  const operations = (await compareWithCpu(device)).map(({ name, error }) => ({
    name,
    error,
    ok: error < OPERATION_TOLERANCE,
  }));
  const failed = operations.filter(({ ok }) => !ok).map(({ name }) => name);
  const ok = failed.length === 0;
  printResult(
    flags,
    {
      device,
      description,
      stand_in: standIn,
      memory,
      kernels,
      tolerance: OPERATION_TOLERANCE,
      operations,
      ok,
    },
    [
      table(
        [
          ['Operation', 'Result', 'Relative error'],
          ...operations.map(({ name, error, ok }) => [name, ok ? 'ok' : 'FAILED', error.toExponential(1)]),
        ],
        2,
      ),
      ok
        ? [
            '',
            `${device} works: ${counted(kernels, 'kernel')} compiled, and every operation agrees with the CPU.`,
          ]
        : [],
    ],
  );
  if (ok) return;
  throw new DeviceError(
    `On ${description}, ${counted(failed.length, 'operation differs', 'operations differ')} from the CPU by ${OPERATION_TOLERANCE} or more: ${failed.join('; ')}. ` +
      "Do not train on it. Update NVIDIA's driver, or use another card or --device cpu.",
  );
}

async function installTensorflow(flags: Flags): Promise<void> {
  const lock = await lockFolder(tensorflowHome());
  const progress = new Progress('Downloading');
  try {
    const setup = await interruptible((signal) =>
      setUpTensorflow({
        from: flags.from,
        sha256: flags.sha256,
        signal,
        onBytes: (done, total) => progress.update(done, total, () => `${count(done / 1e6)} MB`),
        onStage(stage) {
          progress.clear();
          say(`${stage} ...`);
        },
      }),
    );
    const lines = [`tensorflow is set up in ${setup.folder}, on libtensorflow ${setup.version}.`];
    if (setup.sha256 && flags.from !== undefined && flags.sha256 === undefined)
      lines.push(`The archive's SHA-256 checksum is ${setup.sha256}. With --sha256, any other is refused.`);
    if (setup.preload)
      lines.push(`It needs its own C++ runtime: put LD_PRELOAD=${setup.preload} before each command.`);
    lines.push('"millrace doctor" says whether it finds a card.');
    printResult(flags, { device: 'tensorflow', ...setup }, lines);
  } finally {
    progress.clear();
    lock.release();
  }
}

export function run(device: string, flags: Flags): Promise<void> {
  return device === 'tensorflow' ? installTensorflow(flags) : checkCuda(device, flags);
}
