// What the commands need to know of a model. `models.ts` lists the entries.
import type { ShardSet, Split } from '@millrace/core';
import type { Tree } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import type { Model, TrainingState, Weights } from '@millrace/models';
import type { Reporter, TrainerSettings, TrainJob } from '@millrace/train';
import type { z } from 'zod';
import type { ConvertRequest } from './kinds.js';
import type { CommonSettings } from './settings/schema.js';

export type Network = Model & { dispose(): void };

/** The config file of the tool that a model comes from, in our terms. */
export interface OriginalConfig {
  /** What the tool always does, which a run takes on once. */
  readonly recipe: object;
  readonly settings: object;
  /** The weights file that the tool resumes from. */
  readonly weights: string;
  /** Its keys that do not apply. */
  readonly ignored: readonly string[];
  /** The default folders. */
  readonly run: string;
  readonly shards: string;
  /** The raw files that it names. */
  inputs(settings: CommonSettings): Omit<ConvertRequest, 'out'>;
  /** How a run keeps the tool's own files current. */
  attach(run: string): Pick<TrainJob, 'takeOver' | 'afterSave'> & { readonly tensorBoard?: Reporter };
}

export interface ModelEntry<Net extends Network = Network, Settings extends CommonSettings = CommonSettings> {
  readonly name: string;
  /** The kind of shard set that it trains on. */
  readonly kind: string;
  /** What batch sizes and rates count. */
  readonly unit: string;
  /** The names of a step's scores. */
  readonly metrics: readonly string[];
  readonly schema: z.ZodType<Settings>;
  readonly defaults: object;
  readonly presets: Readonly<Record<string, object>>;
  /** An environment variable that names a config file when --config does not. */
  readonly configVariable?: string;
  /** `undefined` for a file in our own layout. */
  readOriginalConfig?(tree: Tree, path: string): OriginalConfig | undefined;

  /** The `model` settings that weights imply, or `undefined` if they are another model's. */
  recognise(weights: Weights): object | undefined;
  create(settings: Settings): Net;
  /** Fills in the settings that are `auto`, and gives the trainer its data. */
  prepare(
    network: Net,
    shards: ShardSet,
    settings: Settings,
    isAuto: (key: string) => boolean,
  ): Pick<TrainJob, 'data' | 'validate'> & { readonly settings: Settings };
  evaluate(network: Net, shards: ShardSet, split: Split | 'all', signal?: AbortSignal): Promise<Evaluation>;
  predict(
    network: Net,
    inputs: readonly string[],
    settings: Settings,
  ): Promise<{ json: object; text: () => string }>;
  /** Formats besides safetensors. `settings` are those of the run that the state comes from. */
  readonly exports: Readonly<
    Record<string, (state: TrainingState, settings?: TrainerSettings) => Uint8Array>
  >;
}
