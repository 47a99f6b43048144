import type { SampleOptions } from '@millrace/ingest/internal';
import type { Command } from 'commander';
import { sampleUnit, sampleWithProgress } from '../conversion/sample.js';
import { placeSimulatedFiles } from '../conversion/sample-files.js';
import { interruptible } from '../interrupt.js';
import { kindNamed } from '../look-up.js';
import { refuseOthersFlags } from '../own-flags.js';
import { count, printResult } from '../terminal.js';

export async function run(
  kindName: string,
  flags: Omit<SampleOptions, 'count'> & { count?: number; replace?: boolean; json?: boolean },
  command: Command,
): Promise<void> {
  const kind = await kindNamed(kindName).load();
  refuseOthersFlags(command, kind.name);
  const request = { ...flags, count: flags.count ?? kind.sampleCount };
  await interruptible((signal) =>
    placeSimulatedFiles(request, (out) => sampleWithProgress(kind, { ...request, out }, signal)),
  );
  const { out } = request;
  printResult(
    flags,
    { out, count: request.count, simulated: true },
    `Wrote ${count(request.count)} simulated ${sampleUnit(kind)} to ${out}.`,
  );
}
