// A run's folder: which checkpoints it has, which of them to use, and which to keep.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { copyFile, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { UserError } from '@millrace/core';
import {
  type FolderLock,
  lockFolder,
  MANIFEST_FILE,
  partialPath,
  syncFolder,
  unlessMissing,
  writeDurably,
} from '@millrace/core/internal';
import {
  type Checkpoint,
  DamagedCheckpoint,
  readCheckpoint,
  RECORD_FILE,
  TRAINED_ROWS_FILE,
  writeCheckpoint,
} from './checkpoint.js';

export const METRICS_FILE = 'metrics.jsonl';
export const EVALUATION_FILE = 'evaluation.json';
export const SWEEP_FILE = 'sweep.json';
const MARKER_FILE = 'run.json';
const MARKER = '{ "format": "millrace-run", "version": 1 }\n';
const CHECKPOINTS = 'checkpoints';
/** The one before the newest is the fallback for a damaged newest. */
const LATEST_KEPT = 2;

export interface Listed {
  readonly path: string;
  readonly step: number;
  /** A step can be saved again, and a checkpoint is never overwritten. */
  readonly repeat: number;
}

/** Other tools write a run.json too. */
export function isRun(folder: string): boolean {
  const path = join(folder, MARKER_FILE);
  const stats = existsSync(path) && statSync(path);
  return stats && stats.isFile() && stats.size < 1000 && readFileSync(path).includes('"millrace-run"');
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

/** Refuses a folder in which a run would replace something, or get mixed up with it. Other files may be there. */
export async function requireRunPlace(path: string): Promise<void> {
  const refuse = (cause: string): never => {
    throw new UserError(`${cause}. Choose another folder for the run.`);
  };
  const has = (name: string): boolean => existsSync(join(path, name));
  if (existsSync(path) && !statSync(path).isDirectory()) refuse(`${path} is a file`);
  if (isRun(path)) return;
  if (has(SWEEP_FILE)) refuse(`${path} is a sweep`);
  if (has(RECORD_FILE)) refuse(`${path} is a checkpoint, which --init starts from`);
  if (has(MANIFEST_FILE) && has('train')) refuse(`${path} is a shard set`);
  // Checkpoints that were copied here make a run without its mark.
  const isCopy = (await listCheckpoints(path)).some((listed) => existsSync(join(listed.path, RECORD_FILE)));
  const taken = isCopy ? undefined : [METRICS_FILE, CHECKPOINTS, EVALUATION_FILE, MARKER_FILE].find(has);
  if (taken) refuse(`${join(path, taken)} was not written by Millrace`);
}

/** A run's folder, held for writing. */
export class RunFolder {
  private trainedRows: string | undefined;

  private constructor(
    readonly path: string,
    private readonly lock: FolderLock,
  ) {}

  static async open(path: string): Promise<RunFolder> {
    await requireRunPlace(path);
    const lock = await lockFolder(path);
    try {
      if (!isRun(path)) await writeDurably(join(path, MARKER_FILE), MARKER);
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

  /** `write` must replace the file by a rename, since earlier checkpoints are links to it. */
  async keepTrainedRows(write: (path: string) => Promise<void>): Promise<void> {
    await write((this.trainedRows = join(this.path, TRAINED_ROWS_FILE)));
  }

  async save(content: Omit<Checkpoint, 'path'>): Promise<Checkpoint> {
    this.lock.confirm();
    if (await mkdir(join(this.path, CHECKPOINTS), { recursive: true })) await syncFolder(this.path);
    const earlier = await listCheckpoints(this.path);
    const sameStep = earlier.find(({ step }) => step === content.step);
    const name = `step-${String(content.step).padStart(8, '0')}${sameStep ? `-${sameStep.repeat + 1}` : ''}`;
    const checkpoint = { ...content, path: join(this.path, CHECKPOINTS, name) };
    await writeCheckpoint(checkpoint, this.trainedRows);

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
