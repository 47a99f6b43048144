// What the trainer is given, and what it tells.
import type { Batch, Cursor, DataIdentity, DataOrder, Dataset, Ranks } from '@millrace/core';
import type { Metrics, Model, TrainingState } from '@millrace/models';
import type { Observable } from 'rxjs';
import type { Checkpoint } from './run/checkpoint.js';
import type { TrainerSettings, TrainerSettingsInput } from './settings.js';

/** A `Dataset` is one. */
export interface TrainingData<B extends Batch> extends Pick<Dataset<B>, 'batchesPerEpoch' | 'slice'> {
  /** Batches from the cursor on, without end. `order` has the run's seed. */
  batches(from: Cursor, order: DataOrder): Observable<B>;
  /** Without it, that of the shards from which `batches` makes its Observable. */
  readonly identity?: DataIdentity;
  /** @internal */
  readonly trainedRows?: TrainedRowsRecord;
}

/** @internal What the caller knows of the rows that the weights have trained on, this job's included. */
export interface TrainedRowsRecord {
  /** How many of the run's training rows so far the data lacks, if that was counted. */
  readonly lost?: number;
  /** How many validation rows are not scored, as they were trained on. */
  readonly leftOut: number;
  /** Called once, before the first step. Every checkpoint then gets the file. */
  write(path: string): Promise<void>;
}

/**
 * `batches` is the setting `train.val_steps`. The result is dropped if `signal` aborts meanwhile. Every rank calls it,
 * and rank 0's result counts.
 */
export type Validator = (batches: number | undefined, signal: AbortSignal, ranks: Ranks) => Promise<Metrics>;

export interface TrainJob<B extends Batch = Batch> {
  /** Trained in place. The caller disposes of it. */
  readonly model: Model<B>;
  readonly data: TrainingData<B>;
  /** The run's folder. Training into one that has checkpoints resumes it. */
  readonly out: string;
  readonly settings?: TrainerSettingsInput;
  /** From `withRanks`. Every rank trains the same job, and rank 0 alone writes, emits events and calls the hooks. */
  readonly ranks?: Ranks;
  /** A dataset is scored by the model's own scores, on the same `train.val_steps` batches every time. */
  readonly validate?: Dataset<B> | Validator;
  /** For weights that are trained already: a new run validates them at step 0, and warns if it never does better. */
  readonly validatesStart?: boolean;
  /** Of the rows that `validate` reads, in place of its dataset's. */
  readonly validationIdentity?: DataIdentity;
  /** Aborting it, on any rank, makes the trainer save and end. Unsubscribing stops it without saving. */
  readonly signal?: AbortSignal;
  /** Any JSON, stored in each checkpoint. */
  readonly notes?: unknown;
  /** @internal Called once the folder is locked. A state that it returns replaces the run's own checkpoints. */
  takeOver?(): Promise<(TrainingState & { readonly path: string }) | undefined>;
  /** The checkpoint's arrays are the model's own memory: copy what must outlast the call. */
  afterSave?(checkpoint: Checkpoint): Promise<void>;
}

export interface StartEvent {
  readonly type: 'start';
  readonly step: number;
  /** `Infinity` if there is no limit. */
  readonly totalSteps: number;
  readonly settings: TrainerSettings;
  /** Whatever was logged for later steps is void, and will be logged again. */
  readonly loggedThrough: number;
  /** When the checkpoint that the run resumes from was saved. */
  readonly savedAt?: string;
}

export interface NoticeEvent {
  readonly type: 'notice' | 'warning';
  readonly message: string;
}

export interface StepEvent {
  readonly type: 'step';
  readonly step: number;
  /** Of the step's batches, before its update. */
  readonly loss: number;
  readonly lr: number;
  readonly samples: number;
}

/** At every `train.log_every` steps, every validation, and the last step. */
export interface LogEvent {
  readonly type: 'log';
  readonly step: number;
  /** Epochs finished. */
  readonly epoch: number;
  readonly lr: number;
  /** Means since the last log event. */
  readonly train: Metrics;
  readonly val?: Metrics;
}

export interface ValidationEvent {
  readonly type: 'validation';
  readonly step: number;
  readonly lr: number;
  /** Means since the last validation. */
  readonly train: Metrics;
  readonly val: Metrics;
}

/** After an epoch's last step, and its validation if one is due. */
export interface EpochEvent {
  readonly type: 'epoch';
  /** Counted from 0. */
  readonly epoch: number;
  readonly step: number;
  readonly lr: number;
  /** Means over the epoch. */
  readonly train: Metrics;
}

/** A checkpoint is about to be written: a log must now make its lines durable. */
export interface SavingEvent {
  readonly type: 'saving';
  readonly step: number;
}

export interface CheckpointEvent {
  readonly type: 'checkpoint';
  readonly step: number;
  readonly path: string;
}

export interface EndEvent {
  readonly type: 'end';
  readonly reason: 'finished' | 'stopped-early' | 'interrupted';
  readonly step: number;
  /** Samples a second in this process, with the wait for data but without validation and saving. */
  readonly perSecond: number;
  /** What `train.precision` came to. */
  readonly precision: 'float32' | 'bf16';
  /** The last checkpoint's safetensors file. */
  readonly weights: string;
  /** The step of the best checkpoint by validation, if one is kept. */
  readonly bestStep?: number;
  /** The finished epoch, counted from 0, with the lowest mean training loss. */
  readonly bestEpoch?: { readonly epoch: number; readonly loss: number };
}

export type TrainEvent =
  | StartEvent
  | NoticeEvent
  | StepEvent
  | LogEvent
  | ValidationEvent
  | EpochEvent
  | SavingEvent
  | CheckpointEvent
  | EndEvent;
