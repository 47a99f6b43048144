import { sampleWithProgress } from '../ingesting.js';
import { interruptible } from '../interrupt.js';
import { kindNamed, type SampleRequest } from '../kinds.js';
import { count, printResult } from '../terminal.js';

export async function run(
  kindName: string,
  flags: Omit<SampleRequest, 'count'> & { count?: number; json?: boolean },
): Promise<void> {
  const kind = kindNamed(kindName);
  const request = { ...flags, count: flags.count ?? kind.sampleCount };
  await interruptible((signal) => sampleWithProgress(kind, request, signal));
  const { out } = request;
  printResult(
    flags,
    { out, count: request.count, simulated: true },
    `Wrote ${count(request.count)} simulated ${kind.name} to ${out}.`,
  );
}
