import { sample } from '@millrace/recipes/data';
import type { Command } from 'commander';
import { interruptible } from '../interrupt.js';
import { refuseOthersFlags } from '../own-flags.js';
import { TERMINAL } from '../progress.js';
import { count, printResult } from '../terminal.js';

export async function run(
  kind: string,
  flags: { out: string; json?: boolean },
  command: Command,
): Promise<void> {
  refuseOthersFlags(command, kind);
  const written = await interruptible((signal) => sample(kind, { ...flags, signal, log: TERMINAL }));
  printResult(
    flags,
    { out: flags.out, count: written.count, simulated: true },
    `Wrote ${count(written.count)} simulated ${written.unit} to ${flags.out}.`,
  );
}
