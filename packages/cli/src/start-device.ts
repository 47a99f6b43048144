// Starts this process's device, and says what all the ranks run on.
import { cpus } from 'node:os';
import type { Ranks } from '@millrace/core';
import { type Device, type DeviceOptions, useDevice } from '@millrace/tensor';
import { counted, warn } from './terminal.js';

export async function startDevice({ device, threads, localRank }: DeviceOptions): Promise<Device> {
  const started = await useDevice({ device, threads, localRank });
  if (started.warning) warn(started.warning);
  return started;
}

const describe = ({ name, kernels, threads }: Device): string =>
  `device ${name}, ${kernels} kernels, ${counted(threads, 'thread')}`;

/** Of up to two ranks, mpirun binds each to one core, which may be two processors, unless it is told otherwise. */
function warnOfIdleCores({ size, cores }: Ranks): void {
  const present = cpus().length;
  if (size > 2 || cores > 2 || present < 2 * cores * size) return;
  warn(
    `Rank 0 may use only ${cores} of its host's ${present} processors. If the others are yours, start mpirun with --bind-to none.`,
  );
}

export async function startDevices(
  given: DeviceOptions,
  ranks: Ranks,
): Promise<{ device: Device; described: string }> {
  if (ranks.size === 1) {
    const device = await startDevice(given);
    return { device, described: describe(device) };
  }
  if (given.threads === undefined) warnOfIdleCores(ranks);
  const options = { ...given, threads: given.threads ?? ranks.cores, localRank: ranks.localRank };
  const device = await startDevice(options);
  const all = await ranks.all({ line: describe(device), warning: device.warning });
  const warned = all.findIndex(({ warning }) => warning && warning !== device.warning);
  if (warned >= 0) warn(`On rank ${warned}: ${all[warned].warning}`);
  const counts = new Map<string, number>();
  for (const { line } of all) counts.set(line, (counts.get(line) ?? 0) + 1);
  const groups = [...counts].map(([line, count]) => `${counted(count, 'rank')} with ${line}`);
  return { device, described: groups.join('; ') };
}
