// Keeps Mortal's `state_file` in step with a run. The run remembers the checksums of what it wrote there, so a
// file that it did not write is recognised: it wins over the run's checkpoint, and is copied before it is replaced.
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UserError } from '@millrace/core';
import { makeFolder, readJson, sha256, unlessMissing, writeDurably } from '@millrace/core/internal';
import { readWeightsFile, toMortalCheckpoint, type TrainingState } from '@millrace/models';
import { type Checkpoint, type TrainerSettings, type TrainJob } from '@millrace/train';
import { listCheckpoints, weightDecayOf } from '@millrace/train/internal';
import { z } from 'zod';
import { writeCompanion } from '../held-out/rows-file.js';
import type { CheckpointPlace } from '../recipe.js';
import type { Log } from '../log.js';
import { usableCheckpoint } from '../training/earlier-run.js';

const WRITTEN_FILE = 'state-file.json';

export function encodePth(state: TrainingState, settings?: TrainerSettings): Uint8Array {
  if (settings?.optimizer.name !== 'adamw') return toMortalCheckpoint(state);
  const { lr, betas, eps } = settings.optimizer;
  return toMortalCheckpoint(state, { lr, betas, eps, weight_decay: weightDecayOf(settings.optimizer) });
}

/** `undefined` if there is no such file. */
export async function readStateFile(
  stateFile: string,
  run: string,
): Promise<{ bytes: Buffer; checksum: string; isOurs: boolean } | undefined> {
  const bytes = await unlessMissing(readFile(stateFile));
  if (!bytes) return undefined;
  const written = z
    .array(z.string())
    .catch([])
    .parse(await readJson(join(run, WRITTEN_FILE)));
  const checksum = sha256(bytes);
  return { bytes, checksum, isOurs: written.includes(checksum) };
}

export function stateFileHooks(
  stateFile: string,
  run: string,
  newest: CheckpointPlace | undefined,
  log: Log,
): Pick<TrainJob, 'takeOver' | 'afterSave'> {
  const writtenPath = join(run, WRITTEN_FILE);

  async function afterSave(checkpoint: Checkpoint): Promise<void> {
    const old = await readStateFile(stateFile, run);
    if (old && !old.isOurs) {
      const backup = `${stateFile}.${old.checksum.slice(0, 8)}.bak`;
      await writeDurably(backup, old.bytes);
      log.info(`${stateFile} was not written by this run, and is backed up as ${backup}.`);
    }
    const bytes = encodePth(checkpoint, checkpoint.record.settings);
    // Noted first, so that the file is known as ours whichever side of its replacement a kill falls on.
    const checksums = [sha256(bytes), ...(old?.isOurs ? [old.checksum] : [])];
    await writeDurably(writtenPath, JSON.stringify(checksums));
    await makeFolder(dirname(stateFile));
    await writeCompanion(stateFile, checksums, checkpoint.path);
    await writeDurably(stateFile, bytes);
    await writeDurably(writtenPath, JSON.stringify([sha256(bytes)]));
  }

  const readState = (): Promise<TrainingState> =>
    readWeightsFile(stateFile).catch((error: unknown) => {
      if (error instanceof UserError)
        error.message += ` Move it away to go on from the checkpoints in ${run}, if any.`;
      throw error;
    });

  async function takeOver(): Promise<(TrainingState & { path: string }) | undefined> {
    const file = await readStateFile(stateFile, run);
    const state = file && { ...(await readState()), path: stateFile };
    if (file && !file.isOurs) return state;
    // The usual case, which needs no second reading of the checkpoint.
    if (newest && newest.step === state?.step && newest.path === (await listCheckpoints(run)).at(0)?.path)
      return undefined;
    const checkpoint = await usableCheckpoint(run);
    // Our own file is all that is left if the run's checkpoints are lost.
    if (!checkpoint) return state;
    // It is missing, or behind after a kill between the two saves.
    if (checkpoint.step > (state?.step ?? -1)) await afterSave(checkpoint);
    return undefined;
  }

  return { takeOver, afterSave };
}
