// A run's folder: which checkpoints it has, which of them to use, and which to keep.
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { UserError } from '@millrace/core';
import {
  type FolderLock,
  lockFolder,
  partialPath,
  syncFolder,
  unlessMissing,
  writeDurably,
} from '@millrace/core/internal';
import { type Checkpoint, DamagedCheckpoint, readCheckpoint, writeCheckpoint } from './checkpoint.js';

export const METRICS_FILE = 'metrics.jsonl';
const MARKER_FILE = 'run.json';
const CHECKPOINTS = 'checkpoints';
/** The one before the newest is the fallback for a damaged newest. */
const LATEST_KEPT = 2;

export interface Listed {
  readonly path: string;
  readonly step: number;
  /** A step can be saved again, and a checkpoint is never overwritten. */
  readonly repeat: number;
}

export function isRun(folder: string): boolean {
  return existsSync(join(folder, MARKER_FILE));
}

/** Newest first. */
export async function listCheckpoints(run: string): Promise<Listed[]> {
  const names = (await unlessMissing(readdir(join(run, CHECKPOINTS), { withFileTypes: true }))) ?? [];
  const listed = names.flatMap((entry) => {
    const { name } = entry;
    const match = entry.isDirectory() && /^step-(\d{8,})(?:-(\d+))?$/.exec(name);
    return match
      ? [{ path: join(run, CHECKPOINTS, name), step: Number(match[1]), repeat: Number(match[2] ?? 0) }]
      : [];
  });
  return listed.sort((a, b) => b.step - a.step || b.repeat - a.repeat);
}

/** The newest checkpoint that is whole, and those passed over as damaged. Refuses if all are damaged. */
export async function latestCheckpoint(
  run: string,
): Promise<{ checkpoint?: Checkpoint; damaged: { path: string; message: string }[] }> {
  const damaged = [];
  for (const { path } of await listCheckpoints(run)) {
    try {
      return { checkpoint: await readCheckpoint(path), damaged };
    } catch (error) {
      if (!(error instanceof DamagedCheckpoint)) throw error;
      // A live run has removed it meanwhile, so there are newer ones.
      if (!existsSync(path)) return latestCheckpoint(run);
      damaged.push({ path, message: error.message });
    }
  }
  if (damaged.length === 0) return { damaged };
  throw new DamagedCheckpoint(
    `${run} has no whole checkpoint. ${damaged[0].message} Restore one from a backup, or train into a new folder.`,
  );
}

const timestamp = (): string => new Date().toISOString().replace(/[:.]/g, '-');

/** A run's folder, held for writing. */
export class RunFolder {
  private constructor(
    readonly path: string,
    private readonly lock: FolderLock,
  ) {}

  static async open(path: string): Promise<RunFolder> {
    const taken = [METRICS_FILE, CHECKPOINTS].find((name) => existsSync(join(path, name)));
    if (taken && !isRun(path) && (await listCheckpoints(path)).length === 0) {
      throw new UserError(
        `${join(path, taken)} was not written by Millrace. Choose another folder for the run.`,
      );
    }
    const lock = await lockFolder(path);
    try {
      if (!isRun(path))
        await writeDurably(join(path, MARKER_FILE), '{ "format": "millrace-run", "version": 1 }\n');
      const leftovers = (await unlessMissing(readdir(join(path, CHECKPOINTS)))) ?? [];
      for (const name of leftovers.filter((name) => /^\.step-.*\.partial$/.test(name))) {
        await rm(join(path, CHECKPOINTS, name), { recursive: true });
      }
    } catch (error) {
      lock.release();
      throw error;
    }
    return new RunFolder(path, lock);
  }

  async save(content: Omit<Checkpoint, 'path'>): Promise<Checkpoint> {
    this.lock.confirm();
    if (await mkdir(join(this.path, CHECKPOINTS), { recursive: true })) await syncFolder(this.path);
    const earlier = await listCheckpoints(this.path);
    const sameStep = earlier.find(({ step }) => step === content.step);
    const name = `step-${String(content.step).padStart(8, '0')}${sameStep ? `-${sameStep.repeat + 1}` : ''}`;
    const checkpoint = { ...content, path: join(this.path, CHECKPOINTS, name) };
    await writeCheckpoint(checkpoint);

    const { best, formerly_best } = content.record.progress;
    const wanted = new Set([...best.map(({ step }) => step), ...formerly_best]);
    for (const { path, step } of earlier.slice(LATEST_KEPT - 1)) {
      if (wanted.has(step)) continue;
      // Renamed first, so that a kill cannot leave half a checkpoint in view.
      await rename(path, partialPath(path));
      await rm(partialPath(path), { recursive: true });
    }
    return checkpoint;
  }

  /** Keeps a damaged checkpoint, under a name that is no longer listed. */
  async setAside(path: string): Promise<void> {
    await rename(path, join(this.path, CHECKPOINTS, `damaged-${basename(path)}-${timestamp()}`));
  }

  /** Moves all checkpoints, with a copy of the log, to a folder of their own, which it returns. */
  async supersede(): Promise<string | undefined> {
    if ((await listCheckpoints(this.path)).length === 0) return undefined;
    const folder = join(this.path, `superseded-${timestamp()}`);
    await mkdir(folder);
    for (const name of [MARKER_FILE, METRICS_FILE])
      await unlessMissing(copyFile(join(this.path, name), join(folder, name)));
    await rename(join(this.path, CHECKPOINTS), join(folder, CHECKPOINTS));
    await syncFolder(this.path);
    return folder;
  }

  close(): void {
    this.lock.release();
  }
}
