// What the commands need to know of a model. Its listing loads it.
import type { ShardSet, Split } from '@millrace/core';
import type { Tree } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import type { Keying } from '@millrace/features/internal';
import type { ConvertOptions } from '@millrace/ingest';
import type { Metadata, Model, TrainingState, Weights } from '@millrace/models';
import type { Checkpoint, EndEvent, Reporter, TrainerSettings, TrainJob } from '@millrace/train';
import type { z } from 'zod';
import type { OutputFile } from './output-file.js';
import type { CommonSettings } from './settings/schema.js';
import type { Lines } from './terminal.js';
import type { IsAuto } from './training/recipe.js';

export type Network = Model & { dispose(): void };

export type CheckpointPlace = Pick<Checkpoint, 'path' | 'step'>;

/** The config file of the tool that a model comes from, in our terms. */
export interface OriginalConfig {
  /** What the tool always does, which a run takes on once. */
  readonly recipe: object;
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
    newest?: CheckpointPlace,
  ): Pick<TrainJob, 'takeOver' | 'afterSave'> & { readonly tensorBoard?: Reporter };
  /** Whether `weights` will take the place of the run's checkpoints. */
  takesOver?(run: string, hasCheckpoint: boolean): Promise<boolean>;
}

/** What a network's shape and metadata can come from, besides the settings. */
export interface Sources {
  /** The weights that it will be given: those of the command, of --init, or of the run that resumes. */
  readonly weights?: { readonly path: string; readonly state: TrainingState };
  /** The data of the command, or else of the run. It is an error if there is none. */
  shards(): Promise<ShardSet>;
  readonly purpose: 'train' | 'resume' | 'use';
}

/** Unless it says otherwise, the data is recognised by the shard set's training and validation splits. */
interface Prepared<Settings> extends Pick<TrainJob, 'data' | 'validate'> {
  readonly settings: Settings;
  readonly reporter?: Reporter;
  /** More for the train command to print when the run has ended. */
  summary?(end: EndEvent): { json: object; text: string };
}

export interface PredictRequest {
  /** May be empty. */
  readonly inputs: readonly string[];
  readonly json?: boolean;
  readonly out?: OutputFile;
  /** What the weights themselves hold. The network's metadata may have more. */
  readonly stored?: Metadata;
  /** Of text inputs. */
  readonly encoding?: string;
  readonly acceptDamaged?: boolean;
  /** Those of the model's own flags that were given, by their camel-case names. */
  readonly [flag: string]: unknown;
}

export interface Prediction {
  readonly json: object;
  readonly text: () => Lines;
}

export interface ExportJob<Net> {
  readonly state: TrainingState;
  /** Of the run that the state comes from, if it does. */
  readonly settings?: TrainerSettings;
  readonly out: string;
  withNetwork<T>(work: (network: Net) => T | Promise<T>): Promise<T>;
}

/** The content of each file to write, by path. */
export type Files = Readonly<Record<string, Uint8Array | string>>;

export interface ModelEntry<Net extends Network = Network, Settings extends CommonSettings = CommonSettings> {
  readonly name: string;
  /** What batch sizes and rates count. */
  readonly unit: string;
  /** The names of the scores of a step and of a validation. */
  readonly metrics: readonly string[];
  readonly schema: z.ZodType<Settings>;
  readonly defaults: object;
  readonly presets: Readonly<Record<string, object>>;
  /** An environment variable that names a config file when --config does not. */
  readonly configVariable?: string;
  /** `undefined` for a file in our own layout. */
  readOriginalConfig?(tree: Tree, path: string): OriginalConfig | undefined;

  /** The `model` settings that weights imply, or `undefined` if they are another model's. */
  recognise(weights: Weights, metadata: Metadata): object | undefined;
  /** The caller loads the weights. */
  create(settings: Settings, sources: Sources): Net | Promise<Net>;
  /** How the rows that weights have trained on are recognised, if the kind of data does not settle that. */
  keying?(metadata: Metadata, source: string): Keying | Promise<Keying>;
  /** For text: the tokens that the network predicts at a time. */
  windowOf?(network: Net): number;
  /** Fills in the settings that are `auto`, and gives the trainer its data. `shards` lacks the rows not to be scored. */
  prepare(
    network: Net,
    shards: ShardSet,
    settings: Settings,
    isAuto: IsAuto,
  ): Prepared<Settings> | Promise<Prepared<Settings>>;
  evaluate(
    network: Net,
    shards: ShardSet,
    split: Split | 'all',
    options: { readonly settings: Settings; readonly signal?: AbortSignal },
  ): Promise<Evaluation>;
  /** Loaded on demand, since it brings the readers of raw files with it. */
  predictions(): Promise<Predictor<Net, Settings>>;
  /** Formats besides safetensors. */
  readonly exports: Readonly<Record<string, Exporter<Net>['write']>>;
}

// These are methods, so that the entry for one network counts as an entry for any.
interface Predictor<Net, Settings> {
  /** Gives what is left to print, or text to print as it comes. */
  predict(
    network: Net,
    request: PredictRequest,
    settings: Settings,
  ): Promise<Prediction | AsyncIterable<string>>;
}

interface Exporter<Net> {
  write(job: ExportJob<Net>): Files | Promise<Files>;
}
