// One process at a time in a folder, without a wait after a kill. Each contender writes a claim and then
// looks for other live ones.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLAIMS_FOLDER, findClaimant, writeClaim } from './claims.js';
import { atPath, UserError } from './errors.js';
import { makeFolder } from './files.js';

const ATTEMPTS = 3;

export interface FolderLock {
  /** Throws if another machine has taken the folder, as it may after this process was frozen. */
  confirm(): void;
  release(): void;
}

/** Creates the folder if need be, and refuses if a live process holds it. */
export async function lockFolder(folder: string): Promise<FolderLock> {
  const claims = join(folder, CLAIMS_FOLDER);
  const own = `${randomUUID()}.claim`;
  const path = join(claims, own);
  const inUse = (by: string): UserError =>
    new UserError(`${folder} is in use by ${by}. Let it finish, stop it, or choose another folder.`);
  await makeFolder(claims);
  let release: (() => void) | undefined;
  try {
    for (let attempt = 1; ; attempt++) {
      release = await writeClaim(path);
      const rival = await findClaimant(claims, (name) => name !== own && name.endsWith('.claim'));
      if (!rival) break;
      if (attempt === ATTEMPTS) throw inUse(rival);
      // Two that start together see each other: both step back, and one returns first.
      release();
      await sleep(Math.random() * 150);
    }
  } catch (error) {
    release?.();
    throw atPath(error, folder);
  }
  return {
    release,
    confirm() {
      if (!existsSync(path)) throw inUse('another process, or was removed');
    },
  };
}
