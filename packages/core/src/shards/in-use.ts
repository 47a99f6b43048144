// Marks that keep a conversion from deleting shards under a live run. Any number of processes may hold one.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CLAIMS_FOLDER, findClaimant, writeClaim } from '../claims.js';
import { codeOf } from '../errors.js';
import { MANIFEST_FILE } from './manifest.js';

export interface InUseMark {
  release(): void;
}

/** A process that cannot write to the set leaves its mark in the temporary folder, where its own machine sees it. */
async function placesFor(folder: string): Promise<{ parent: string; prefix: string }[]> {
  const { dev, ino } = await stat(folder, { bigint: true });
  return [
    { parent: join(folder, CLAIMS_FOLDER), prefix: 'reader-' },
    { parent: tmpdir(), prefix: `millrace-reader-${dev}-${ino}-` },
  ];
}

/**
 * Until `release`, or the end of this process, no conversion replaces the shard set in `folder`. Call it before
 * `openShards`. A folder with no set is left alone.
 */
export async function markInUse(folder: string): Promise<InUseMark> {
  for (const { parent, prefix } of existsSync(join(folder, MANIFEST_FILE)) ? await placesFor(folder) : []) {
    try {
      await mkdir(parent, { recursive: true });
      return { release: await writeClaim(join(parent, prefix + randomUUID())) };
    } catch (error) {
      if (!codeOf(error)) throw error;
    }
  }
  return { release() {} };
}

/** Names a live process that has marked the set, if there is one. */
export async function findUser(folder: string): Promise<string | undefined> {
  for (const { parent, prefix } of await placesFor(folder)) {
    const user = await findClaimant(parent, (name) => name.startsWith(prefix));
    if (user) return user;
  }
  return undefined;
}
