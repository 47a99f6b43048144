// Restores a job's weights and optimiser from its run folder, and saves them there.
import { type Batch, UserError } from '@millrace/core';
import { loadWeights, type Weights } from '@millrace/models';
import { findNonFinite, viewWeights } from '@millrace/models/internal';
import type { TrainEvent, TrainJob } from '../job.js';
import type { Optimizer } from '../optimizer.js';
import { freshProgress, type Progress } from '../progress.js';
import type { TrainerSettings } from '../settings.js';
import type { Checkpoint, Identities } from './checkpoint.js';
import { type Resumed, resumeFrom } from './resume.js';
import { latestCheckpoint, type RunFolder } from './run-folder.js';

/** Without `train.checkpoint_every`, no more than this much work is ever unsaved. */
const SAVE_AFTER_MS = 60_000;

export interface Restored {
  readonly progress: Progress;
  /** These two are there if the run's own checkpoint was resumed. */
  readonly savedAt?: string;
  readonly resumed?: Resumed;
}

export class Checkpointer<B extends Batch> {
  last: Pick<Checkpoint, 'path' | 'step'> | undefined;
  /** The loop clears it whenever there is something new to save. */
  isSaved = false;
  private savedAt = performance.now();

  constructor(
    private readonly job: TrainJob<B>,
    private readonly settings: TrainerSettings,
    private readonly identities: Identities,
    private readonly optimizer: Optimizer,
    /** Only rank 0 has it. The others neither restore nor save. */
    readonly folder: RunFolder | undefined,
  ) {}

  async *restore(stepsPerEpoch: number): AsyncGenerator<TrainEvent, Restored> {
    const { job, folder } = this;
    if (!folder) return { progress: freshProgress() };
    const foreign = await job.takeOver?.();
    const { checkpoint, damaged = [] } = foreign ? {} : await latestCheckpoint(folder.path);
    const resumed = checkpoint && resumeFrom(checkpoint, job, this.settings, this.identities);
    const state = foreign ?? checkpoint;
    if (state) {
      loadWeights(job.model.parameters, state.weights, state.path);
      this.optimizer.restore(state.optimizer);
    }
    const step = state?.step ?? 0;
    const superseded = foreign && (await folder.supersede());
    if (foreign) yield { type: 'notice', message: `Taking over from ${foreign.path} at step ${step}.` };
    if (superseded)
      yield { type: 'notice', message: `The run's earlier checkpoints were moved to ${superseded}.` };
    for (const { path, message } of damaged) {
      yield { type: 'warning', message: `${message} Falling back to the checkpoint of step ${step}.` };
      await folder.setAside(path);
    }
    this.last = checkpoint && { path: checkpoint.path, step };
    this.isSaved = checkpoint !== undefined;
    const progress = resumed?.progress ?? freshProgress(step, Math.ceil(step / stepsPerEpoch));
    return { progress, savedAt: checkpoint?.record.saved_at, resumed };
  }

  isDue(step: number, isValidated: boolean): boolean {
    const every = this.settings.train.checkpoint_every;
    return every ? step % every === 0 : isValidated || performance.now() - this.savedAt > SAVE_AFTER_MS;
  }

  /** Does nothing if nothing is new. */
  async *save(progress: Progress): AsyncGenerator<TrainEvent, void> {
    const { job, folder } = this;
    if (!folder || this.isSaved) return;
    yield { type: 'saving', step: progress.step };
    const saved = await viewWeights(job.model.parameters, (weights) =>
      viewWeights(this.optimizer.state, (tensors) => this.write(folder, progress, weights, tensors)),
    );
    yield { type: 'checkpoint', ...saved };
  }

  private async write(
    folder: RunFolder,
    progress: Progress,
    weights: Weights,
    tensors: Weights,
  ): Promise<Pick<Checkpoint, 'path' | 'step'>> {
    const [{ job }, { step }] = [this, progress];
    const broken = findNonFinite(weights) ?? findNonFinite(tensors);
    if (broken) throw this.diverged(`${broken} is no longer finite`, step);
    const optimizer = { updates: this.optimizer.updates, tensors };
    const record = {
      model: job.model.name,
      saved_at: new Date().toISOString(),
      settings: this.settings,
      progress,
      data: this.identities,
      left_out: job.data.trainedRows?.leftOut ?? 0,
      notes: job.notes,
    };
    const checkpoint = await folder.save({ record, step, weights, optimizer, metadata: job.model.metadata });
    this.last = { path: checkpoint.path, step };
    this.isSaved = true;
    this.savedAt = performance.now();
    await job.afterSave?.(checkpoint);
    return this.last;
  }

  diverged(sign: string, step: number): UserError {
    const kept = this.last ? `The checkpoint of step ${this.last.step} is intact.` : 'Nothing was saved yet.';
    return new UserError(
      `Training diverged at step ${step}: ${sign}. ${kept} Lower optimizer.lr or set train.clip_norm, and run again.`,
    );
  }
}
