// One process at a time in a folder, without a wait after a kill. Each contender writes a claim and then
// looks for other live ones. On its own machine a claim lives as long as its process; from another machine
// it lives as long as its file keeps being touched.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync, rmSync, utimes } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { atPath, codeOf, UserError } from './errors.js';
import { makeFolder, unlessMissing, writeDurably } from './files.js';
import { readJson } from './read-text.js';

const TOUCH_EVERY_MS = 1000;
const SILENT_FOR_MS = 10_000;
const ATTEMPTS = 3;

const claimSchema = z.object({ host: z.string(), pids: z.string(), pid: z.int(), started: z.string() });
type Claim = z.infer<typeof claimSchema>;

export interface FolderLock {
  /** Throws if another machine has taken the folder, as it may after this process was frozen. */
  confirm(): void;
  release(): void;
}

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

async function findRival(claims: string, ownName: string, own: Claim): Promise<Claim | undefined> {
  for (const name of await readdir(claims)) {
    if (name === ownName || !name.endsWith('.claim')) continue;
    const path = join(claims, name);
    const claim = claimSchema.safeParse(await readJson(path)).data;
    if (claim) {
      const isLocal = claim.host === own.host && claim.pids === own.pids;
      if (isLocal ? startOf(claim.pid) === claim.started : await isTouched(path)) return claim;
    }
    await rm(path, { force: true });
  }
  return undefined;
}

/** Creates the folder if need be, and refuses if a live process holds it. */
export async function lockFolder(folder: string): Promise<FolderLock> {
  const claims = join(folder, '.lock');
  const name = `${randomUUID()}.claim`;
  const path = join(claims, name);
  const own: Claim = {
    host: hostname(),
    // Containers can share a host name and still not see each other's processes.
    pids: hasProc ? readlinkSync('/proc/self/ns/pid') : '',
    pid: process.pid,
    started: startOf(process.pid) ?? '',
  };
  await makeFolder(claims);
  const touching = setInterval(() => utimes(path, new Date(), new Date(), () => {}), TOUCH_EVERY_MS).unref();
  const release = (): void => {
    clearInterval(touching);
    rmSync(path, { force: true });
  };
  const inUse = (by: string): UserError =>
    new UserError(`${folder} is in use by ${by}. Let it finish, stop it, or choose another folder.`);
  try {
    for (let attempt = 1; ; attempt++) {
      await writeDurably(path, JSON.stringify(own));
      const rival = await findRival(claims, name, own);
      if (!rival) break;
      if (attempt === ATTEMPTS) throw inUse(`process ${rival.pid} on ${rival.host}`);
      // Two that start together see each other: both step back, and one returns first.
      await rm(path, { force: true });
      await sleep(Math.random() * 150);
    }
  } catch (error) {
    release();
    throw atPath(error, folder);
  }
  return {
    release,
    confirm() {
      if (!existsSync(path)) throw inUse('another process, or was removed');
    },
  };
}
