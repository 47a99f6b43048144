import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';

const QUOTA_FILE = '/sys/fs/cgroup/cpu.max';

/** More threads than this only wait for each other. Node 20 counts the host's cores, whatever a container's quota. */
export function usableCores(): number {
  const [quota, period] = existsSync(QUOTA_FILE) ? readFileSync(QUOTA_FILE, 'latin1').split(' ') : [];
  return Math.min(availableParallelism(), Math.ceil(Number(quota) / Number(period)) || Infinity);
}
