// All that `fit`, `evaluate`, `predict` and `exportWeights` know of a model.
import type { Dataset, Kind, ShardSet, Split } from '@millrace/core';
import type { Tree } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import type { Keying } from '@millrace/features/internal';
import type { ConvertOptions, Skipped } from '@millrace/ingest';
import type { Metadata, Model, TrainingState, Weights } from '@millrace/models';
import type { Checkpoint, Reporter, TrainerSettings, TrainJob } from '@millrace/train';
import type { z } from 'zod';
import type { Log } from './log.js';
import type { CommonSettings } from './settings/schema.js';
import type { IsAuto } from './settings/auto.js';
import type { Adapted } from './weights/base.js';

export type Network = Model & { dispose(): void };

export type CheckpointPlace = Pick<Checkpoint, 'path' | 'step'>;

/** The config file of the tool that a model comes from, in our terms. */
export interface OriginalConfig {
  /** What the tool always does, which a run takes on once. */
  readonly defaults: object;
  readonly settings: object;
  /** Its keys that do not apply. */
  readonly ignored: readonly string[];
  /** The default folder of the run. */
  readonly run?: string;
  /** The raw files that it names, and the folder to convert them into. */
  readonly data?: {
    readonly shards: string;
    inputs(settings: CommonSettings): Omit<ConvertOptions, 'out'> & Tree;
  };
  /** Weights that a new run starts from, as with --init. */
  readonly init?: string;
  /** The weights file that the tool resumes from, and that `attach` keeps current. */
  readonly weights?: string;
  /** `newest` is the run's newest whole checkpoint, as it was before the folder was locked. */
  attach?(
    run: string,
    newest: CheckpointPlace | undefined,
    log: Log,
  ): Pick<TrainJob, 'takeOver' | 'afterSave'> & { readonly tensorBoard?: Reporter };
  /** Whether `weights` will take the place of the run's checkpoints. */
  takesOver?(run: string, hasCheckpoint: boolean): Promise<boolean>;
}

/** What a network's shape and metadata can come from, besides the settings. */
export interface Sources {
  /** The weights that it will be given: those that were named, those of `init`, or those of the run that resumes. */
  readonly weights?: {
    readonly path: string;
    readonly state: TrainingState;
    readonly checkpoint?: Checkpoint;
    /** @internal */
    readonly adapted?: Adapted;
  };
  /** The data that was named, or else that of the run. It is an error if there is none. */
  shards(): Promise<ShardSet>;
  readonly purpose: 'train' | 'resume' | 'use';
  /** @internal Nothing but the recipe's `predict` will see the network. */
  readonly onlyPredicts: boolean;
  readonly log: Log;
  /** For a network that takes long to make. */
  readonly signal: AbortSignal | undefined;
}

interface Prepared<Settings> extends Pick<TrainJob, 'validate'> {
  readonly data: Dataset;
  readonly settings: Settings;
  readonly reporter?: Reporter;
  /** Called with the run's folder once it is held for writing. */
  onStart?(run: string): void;
}

export interface PredictRequest {
  /** Files, folders, patterns, or zip and tar archives. */
  readonly inputs?: readonly string[];
  /** Of text inputs. */
  readonly encoding?: string;
  readonly acceptDamaged?: boolean;
  /** With this, an input that cannot be used is passed over. */
  readonly onSkip?: (skipped: Skipped) => void;
}

export interface PredictContext<Settings> {
  readonly settings: Settings;
  /** What the weights themselves hold. The network's metadata may have more. */
  readonly stored?: Metadata;
  readonly log: Log;
}

/** What `create` takes to build the network for some weights. */
export interface NetworkPlan<Settings> {
  readonly settings: Settings;
  readonly sources: Required<Sources>;
}

export interface ExportJob<Net, Settings = CommonSettings> {
  readonly state: TrainingState;
  /** Of the run that the state comes from, if it does. */
  readonly settings?: TrainerSettings;
  readonly out: string;
  readonly log: Log;
  /** One of the format's `dtypes`, if one was asked for. */
  readonly dtype?: string;
  /** For a format that needs the network's sizes and not its memory. */
  plan(): Promise<NetworkPlan<Settings>>;
  withNetwork<T>(work: (network: Net) => T | Promise<T>): Promise<T>;
}

/** The content of each file to write, by path. A large one comes in pieces, which are made as they are written. */
export type Files = Readonly<Record<string, Uint8Array | string | Iterable<Uint8Array>>>;

/** @internal Its members may change. Make one with `defineRecipe`. */
export interface Recipe<
  Net extends Network = Network,
  Settings extends CommonSettings = CommonSettings,
  Request extends PredictRequest = PredictRequest,
  Prediction = unknown,
> {
  readonly name: string;
  /** The kinds of shard set that it trains on. The built-in sample is of the first. */
  readonly kinds: readonly string[];
  /** If its kind is not built in. */
  readonly ownKind?: Kind;
  /** What batch sizes and rates count. */
  readonly unit: string;
  /** The scores that TensorBoard shows beside the settings. `train.monitor` may be any figure of `evaluate`. */
  readonly metrics?: readonly string[];
  readonly schema: z.ZodType<Settings>;
  readonly defaults: object;
  /** What a run has whose checkpoint is older than these settings. */
  readonly formerDefaults?: object;
  readonly presets: Readonly<Record<string, object>>;
  /** An environment variable that names a config file when --config does not. */
  readonly configVariable?: string;
  /** `undefined` for a file in our own layout. */
  readOriginalConfig?(tree: Tree, path: string): OriginalConfig | undefined;

  /** The `model` settings that weights imply, or `undefined` if they are another model's. */
  recognise(weights: Weights, metadata: Metadata): object | undefined;
  /** The `data` settings that weights were trained with, where their batches depend on them. */
  dataSettingsIn?(metadata: Metadata): object;
  /** The caller loads the weights. */
  create(settings: Settings, sources: Sources): Net | Promise<Net>;
  /**
   * For a new run from `init`. `choose` sets those of some settings that were left to the defaults, and gives all the
   * settings. The run remembers them as if they had been given.
   */
  fineTune?(network: Net, shards: ShardSet, choose: (settings: object) => Settings, log: Log): Promise<void>;
  /** How the rows that weights have trained on are recognised, if the kind of data does not settle that. */
  keying?(metadata: Metadata, source: string): Keying | Promise<Keying>;
  /** For text: the tokens that the network predicts at a time. */
  windowOf?(network: Net): number;
  /**
   * Fills in the settings that are `auto`, such as `train.monitor` if `defaults` has it so, and gives the trainer its
   * data. `shards` lacks the rows not to be scored.
   */
  prepare(
    network: Net,
    shards: ShardSet,
    settings: Settings,
    isAuto: IsAuto,
    log: Log,
  ): Prepared<Settings> | Promise<Prepared<Settings>>;
  evaluate(
    network: Net,
    shards: ShardSet,
    split: Split | 'all',
    options: { readonly settings: Settings; readonly signal?: AbortSignal; readonly log: Log },
  ): Promise<Evaluation>;
  /** Gives a batch of predictions at a time, so the inputs may have any size. */
  predict?(network: Net, request: Request, context: PredictContext<Settings>): AsyncIterable<Prediction>;
  /** Its own formats. Every recipe has safetensors without listing it. */
  readonly exports: Readonly<Record<string, Exporter<Net, Settings>['write']>>;
  /** The element types of each format that has a choice. */
  readonly dtypes?: Readonly<Record<string, readonly string[]>>;
}

/** A method, so that the recipe for one network counts as a recipe for any. */
interface Exporter<Net, Settings> {
  write(job: ExportJob<Net, Settings>): Files | Promise<Files>;
}
