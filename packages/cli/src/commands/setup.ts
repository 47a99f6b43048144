import { UserError } from '@millrace/core';
import { checkCuda, installTensorflow } from '@millrace/recipes/devices';
import { interruptible } from '../interrupt.js';
import { TERMINAL } from '../progress.js';
import { counted, printResult, table } from '../terminal.js';

interface Flags {
  readonly from?: string;
  readonly sha256?: string;
  readonly json?: boolean;
}

async function setUpCuda(device: string, flags: Flags): Promise<void> {
  if (flags.from !== undefined || flags.sha256 !== undefined) {
    throw new UserError(
      `"setup ${device}" takes no --from or --sha256, since cuda needs only NVIDIA's driver. The device that runs on libtensorflow ` +
        'is now tensorflow: run "millrace setup tensorflow --from SOURCE", and use --device tensorflow.',
    );
  }
  const { description, standIn, memory, kernels, tolerance, operations } = await checkCuda(device, TERMINAL);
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
      tolerance,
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
  throw new UserError(
    `On ${description}, ${counted(failed.length, 'operation differs', 'operations differ')} from the CPU by more than rounding explains: ${failed.join('; ')}. ` +
      "Do not train on it. Update NVIDIA's driver, or use another card or --device cpu.",
  );
}

async function setUpTensorflow(flags: Flags): Promise<void> {
  const { from, sha256 } = flags;
  const setup = await interruptible((signal) => installTensorflow({ from, sha256, signal }, TERMINAL));
  const lines = [`tensorflow is set up in ${setup.folder}, on libtensorflow ${setup.version}.`];
  if (setup.sha256 && flags.from !== undefined && flags.sha256 === undefined)
    lines.push(`The archive's SHA-256 checksum is ${setup.sha256}. With --sha256, any other is refused.`);
  if (setup.preload)
    lines.push(`It needs its own C++ runtime: put LD_PRELOAD=${setup.preload} before each command.`);
  lines.push('"millrace doctor" says whether it finds a card.');
  printResult(flags, { device: 'tensorflow', ...setup }, lines);
}

export function run(device: string, flags: Flags): Promise<void> {
  return device === 'tensorflow' ? setUpTensorflow(flags) : setUpCuda(device, flags);
}
