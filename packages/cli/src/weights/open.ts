// Opens whatever a user may name as weights: a run, one of its checkpoints, or a file.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import { readWeightsFile, type TrainingState } from '@millrace/models';
import { HUGGING_FACE_CONFIG } from '@millrace/models/internal';
import { type Checkpoint, latestCheckpoint, readCheckpoint } from '@millrace/train';
import { isRun, listCheckpoints, RECORD_FILE } from '@millrace/train/internal';
import { warn } from '../terminal.js';

export interface OpenWeights {
  readonly path: string;
  readonly state: TrainingState;
  readonly checkpoint?: Checkpoint;
}

export async function checkpointOfRun(run: string, best = false): Promise<Checkpoint> {
  const { checkpoint, damaged } = await latestCheckpoint(run);
  if (!checkpoint)
    throw new UserError(
      isRun(run) ? `${run} has no checkpoint yet.` : `${run} is not a run: it has no checkpoints.`,
    );
  for (const { message } of damaged) warn(`${message} Using the checkpoint of step ${checkpoint.step}.`);
  if (!best) return checkpoint;
  const listed = await listCheckpoints(run);
  const [found] = checkpoint.record.progress.best.flatMap(({ step }) =>
    listed.filter((other) => other.step === step),
  );
  if (!found)
    throw new UserError(`${run} has no best checkpoint: it has not been validated, or train.keep_best is 0.`);
  return readCheckpoint(found.path);
}

export async function openWeights(path: string, best = false): Promise<OpenWeights> {
  const isFolder = statSync(path).isDirectory();
  const isCheckpoint = existsSync(join(path, RECORD_FILE));
  if (best && (!isFolder || isCheckpoint))
    throw new UserError(`--best needs a run's folder, and ${path} is not one.`);
  const isHuggingFace = !isCheckpoint && !isRun(path) && existsSync(join(path, HUGGING_FACE_CONFIG));
  if (!isFolder || isHuggingFace) return { path, state: await readWeightsFile(path) };
  const checkpoint = isCheckpoint ? await readCheckpoint(path) : await checkpointOfRun(path, best);
  return { path, state: checkpoint, checkpoint };
}
