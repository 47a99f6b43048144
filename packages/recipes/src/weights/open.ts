// Opens whatever a user may name as weights: a run, one of its checkpoints, or a file.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { UserError } from '@millrace/core';
import { sha256OfFile, unlessThrown } from '@millrace/core/internal';
import { readWeightsFile, type TrainingState } from '@millrace/models';
import { HUGGING_FACE_CONFIG } from '@millrace/models/internal';
import { type Checkpoint, latestCheckpoint, readCheckpoint } from '@millrace/train';
import {
  DamagedCheckpoint,
  isRun,
  listCheckpoints,
  readMetricsLog,
  readRecord,
  RECORD_FILE,
  WEIGHTS_FILE,
} from '@millrace/train/internal';
import { type Log, SILENT } from '../log.js';
import { count } from '../numbers.js';
import { leadingRuns } from '../sweep/ranking.js';
import { isSweep, storedRanking } from '../sweep/sweep-record.js';
import { type Adapted, withBase } from './base.js';

export interface OpenWeights {
  readonly path: string;
  readonly state: TrainingState;
  readonly checkpoint?: Checkpoint;
  /** For a checkpoint's weights file that was named itself. */
  readonly partOf?: Pick<Checkpoint, 'path' | 'record'>;
  /** For LoRA: what `state` is merged of. */
  readonly adapted?: Adapted;
}

/** Which checkpoint of a run. With neither option it is the best by validation, or the last if none is kept as that. */
export interface CheckpointChoice {
  readonly best?: boolean;
  readonly last?: boolean;
  /** The choice is not announced. */
  readonly quiet?: boolean;
  readonly log?: Log;
}

/** Steps, best first, and what ranks them. */
function rankingOf(run: string, { record }: Checkpoint): { steps: number[]; by: string } {
  const { best, ranked_by = record.settings.train.monitor } = record.progress;
  const ranking = { steps: best.map(({ step }) => step), by: ranked_by };
  if (record.progress.ranked_by || ranked_by.startsWith('val.') || best.length === 0) return ranking;
  // The first release could rank by a training figure. Its log has the validation losses.
  const losses = readMetricsLog(run).flatMap(({ step, val }) =>
    val && Number.isFinite(val.loss) ? [[step, val.loss]] : [],
  );
  if (losses.length === 0) return ranking;
  return { steps: losses.sort((a, b) => a[1] - b[1]).map(([step]) => step), by: 'val.loss' };
}

async function firstWhole(
  run: string,
  steps: readonly number[],
  last: Checkpoint,
  log: Log,
): Promise<Checkpoint | undefined> {
  const listed = await listCheckpoints(run);
  for (const { path, step } of steps.flatMap((wanted) => listed.filter(({ step }) => step === wanted))) {
    try {
      return step === last.step ? last : await readCheckpoint(path);
    } catch (error) {
      if (!(error instanceof DamagedCheckpoint)) throw error;
      // Unless a live run has removed it meanwhile.
      if (existsSync(path)) log.warn(`${error.message} It is passed over.`);
    }
  }
  return undefined;
}

export async function checkpointOfRun(run: string, choice: CheckpointChoice = {}): Promise<Checkpoint> {
  const { log = SILENT } = choice;
  if (isSweep(run)) {
    const [best] = leadingRuns(await storedRanking(run), 1);
    throw new UserError(`${run} is a sweep. Name one of its runs: the best is ${join(run, best)}.`);
  }
  const { checkpoint: last, damaged } = await latestCheckpoint(run);
  if (!last)
    throw new UserError(
      isRun(run) ? `${run} has no checkpoint yet.` : `${run} is not a run: it has no checkpoints.`,
    );
  for (const { message } of damaged)
    log.warn(`${message} The last whole checkpoint is that of step ${last.step}.`);
  const { steps, by } = rankingOf(run, last);
  const wantsBest = !choice.last && (choice.best || by.startsWith('val.'));
  const best = wantsBest ? await firstWhole(run, steps, last, log) : undefined;
  if (choice.best && !best)
    throw new UserError(`${run} has no best checkpoint: it has not been validated, or train.keep_best is 0.`);
  const which = !best
    ? `last checkpoint, of step ${count(last.step)}`
    : best === last
      ? `last checkpoint, of step ${count(last.step)}, which is also its best by ${by}`
      : `best checkpoint by ${by}, of step ${count(best.step)} (the last is of step ${count(last.step)})`;
  if (!choice.quiet) log.info(`${run}: using its ${which}.`);
  return best ?? last;
}

/** The checkpoint whose weights file this is. With a damaged record, the file is like any other. */
async function checkpointAround(file: string): Promise<OpenWeights['partOf']> {
  const path = dirname(file);
  if (basename(file) !== WEIGHTS_FILE || !existsSync(join(path, RECORD_FILE))) return undefined;
  const record = await unlessThrown(DamagedCheckpoint, readRecord(path));
  if (record && record.files[WEIGHTS_FILE] !== (await sha256OfFile(file)))
    throw new UserError(`${file} is damaged: its checksum does not match.`);
  return record && { path, record };
}

/** As they are stored: LoRA's adapters are without their base. */
export async function openStored(path: string, choice: CheckpointChoice = {}): Promise<OpenWeights> {
  const isFolder = statSync(path).isDirectory();
  const isCheckpoint = existsSync(join(path, RECORD_FILE));
  if (choice.best && (!isFolder || isCheckpoint))
    throw new UserError(`--best needs a run's folder, and ${path} is not one.`);
  const isHuggingFace = !isCheckpoint && !isRun(path) && existsSync(join(path, HUGGING_FACE_CONFIG));
  if (!isFolder || isHuggingFace)
    return { path, partOf: await checkpointAround(path), state: await readWeightsFile(path) };
  const checkpoint = isCheckpoint ? await readCheckpoint(path) : await checkpointOfRun(path, choice);
  return { path, state: checkpoint, checkpoint };
}

export async function openWeights(path: string, choice: CheckpointChoice = {}): Promise<OpenWeights> {
  return withBase(await openStored(path, choice));
}
