// A claim is a file that says "this process is using that", and that needs no cleaning up after a kill. On its own
// machine a claim lives as long as its process; from another machine it lives as long as its file keeps being touched.
import { existsSync, readFileSync, readlinkSync, rmSync, utimes } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { codeOf } from './errors.js';
import { unlessMissing, writeDurably } from './files.js';
import { readJson } from './read-text.js';

/** Inside the folder that is claimed. */
export const CLAIMS_FOLDER = '.lock';

const TOUCH_EVERY_MS = 1000;
const SILENT_FOR_MS = 10_000;

const claimSchema = z.object({ host: z.string(), pids: z.string(), pid: z.int(), started: z.string() });
type Claim = z.infer<typeof claimSchema>;

const hasProc = existsSync('/proc/self/ns/pid');

/** When a live process started, which tells it from a later one with its pid; `undefined` once it is dead. */
function startOf(pid: number): string | undefined {
  try {
    if (!hasProc) return process.kill(pid, 0) ? '' : undefined;
    const status = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const [state, ...fields] = status.slice(status.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? undefined : fields[18];
  } catch (error) {
    return codeOf(error) === 'EPERM' ? '' : undefined;
  }
}

async function isTouched(path: string): Promise<boolean> {
  const touchedAt = async (): Promise<number | undefined> => (await unlessMissing(stat(path)))?.mtimeMs;
  const first = await touchedAt();
  // An old touch needs only a short look, which is there for clocks that disagree.
  const patience = Math.max(2.5 * TOUCH_EVERY_MS, SILENT_FOR_MS - Math.max(0, Date.now() - (first ?? 0)));
  for (const until = Date.now() + patience; Date.now() < until; await sleep(100)) {
    const latest = await touchedAt();
    if (latest === undefined || latest !== first) return latest !== undefined;
  }
  return false;
}

function ownClaim(): Claim {
  return {
    host: hostname(),
    // Containers can share a host name and still not see each other's processes.
    pids: hasProc ? readlinkSync('/proc/self/ns/pid') : '',
    pid: process.pid,
    started: startOf(process.pid) ?? '',
  };
}

/** Writes this process's claim, and returns the function that withdraws it. */
export async function writeClaim(path: string): Promise<() => void> {
  await writeDurably(path, JSON.stringify(ownClaim()));
  const touching = setInterval(() => utimes(path, new Date(), new Date(), () => {}), TOUCH_EVERY_MS).unref();
  return () => {
    clearInterval(touching);
    rmSync(path, { force: true });
  };
}

/** Names the process behind a live claim in `folder`, if there is one. Dead claims are removed. */
export async function findClaimant(
  folder: string,
  isClaim: (name: string) => boolean,
): Promise<string | undefined> {
  const own = ownClaim();
  for (const name of ((await unlessMissing(readdir(folder))) ?? []).filter(isClaim)) {
    const path = join(folder, name);
    const claim = claimSchema.safeParse(await readJson(path)).data;
    if (claim) {
      const isLocal = claim.host === own.host && claim.pids === own.pids;
      if (isLocal ? startOf(claim.pid) === claim.started : await isTouched(path))
        return `process ${claim.pid} on ${claim.host}`;
    }
    // Another user's claim may not be ours to remove.
    await rm(path, { force: true }).catch(() => {});
  }
  return undefined;
}
