// Starts this process's device, and says what all the ranks run on.
import { cpus } from 'node:os';
import type { Ranks } from '@millrace/core';
import type { Model } from '@millrace/models';
import { type Device, type DeviceOptions, useDevice } from '@millrace/tensor';
import { GPU_KINDS, overwrite, webGpuThreshold } from '@millrace/tensor/internal';
import type { Log } from '../log.js';
import { counted } from '../numbers.js';

const describe = ({ name, kernels, threads }: Device): string =>
  `device ${name}, ${kernels} kernels, ${counted(threads, 'thread')}`;

/** Of up to two ranks, mpirun binds each to one core, which may be two processors, unless it is told otherwise. */
function warnOfIdleCores({ size, cores }: Ranks, log: Log): void {
  const present = cpus().length;
  if (size > 2 || cores > 2 || present < 2 * cores * size) return;
  log.warn(
    `Rank 0 may use only ${cores} of its host's ${present} processors. If the others are yours, start mpirun with --bind-to none.`,
  );
}

async function describeAll(device: Device, log: Log, ranks?: Ranks): Promise<string> {
  if (!ranks || ranks.size === 1) return describe(device);
  const all = await ranks.all({ line: describe(device), warning: device.warning });
  for (const [rank, { warning }] of all.entries()) {
    const isFirst = all.findIndex((other) => other.warning === warning) === rank;
    if (rank > 0 && warning && isFirst) log.warn(`On rank ${rank}: ${warning}`);
  }
  const counts = new Map<string, number>();
  for (const { line } of all) counts.set(line, (counts.get(line) ?? 0) + 1);
  return [...counts].map(([line, count]) => `${counted(count, 'rank')} with ${line}`).join('; ');
}

/** Call it once the network is built. Every rank must. */
export type PlaceNetwork = (
  network: Model,
  stepFlops: number,
) => Promise<{ device: Device; described: string }>;

/**
 * A device that was named and is missing fails here, before any data is read. `auto` cannot weigh WebGPU until there is
 * a network, so that is built on the CPU, and moves if its steps are large.
 */
export async function openDevice(given: DeviceOptions, log: Log, ranks?: Ranks): Promise<PlaceNetwork> {
  const isShared = ranks && ranks.size > 1;
  if (isShared && given.threads === undefined) warnOfIdleCores(ranks, log);
  const threads = given.threads ?? (isShared ? ranks.cores : undefined);
  const options = { device: given.device, threads, localRank: ranks?.localRank };
  const first = await useDevice(options);
  return async ({ parameters, frozen = [] }, stepFlops) => {
    const mayMove =
      first.name === 'cpu' && stepFlops >= webGpuThreshold(first) && GPU_KINDS.webgpu.mayBeThere();
    const device = mayMove ? await useDevice({ ...options, stepFlops }) : first;
    if (device.name !== first.name)
      for (const variable of [...parameters.values(), ...frozen])
        overwrite(variable, await variable.data<'float32'>());
    if (device.warning) log.warn(device.warning);
    return { device, described: await describeAll(device, log, ranks) };
  };
}
