// Works out from the options, a config and an earlier run what `fit` is to do.
import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { flatten } from '@millrace/core/internal';
import type { Checkpoint } from '@millrace/train';
import { requireRunPlace } from '@millrace/train/internal';
import { hasSample } from '../catalog.js';
import { defaultRun } from '../default-folders.js';
import type { CheckpointPlace, Recipe, OriginalConfig } from '../recipe.js';
import { chosenLayers, type SettingsOptions } from '../settings/gather.js';
import { AUTO, Layers } from '../settings/layers.js';
import type { Log } from '../log.js';
import { withBase } from '../weights/base.js';
import { impliedBy } from '../weights/load.js';
import { openWeights, type OpenWeights } from '../weights/open.js';
import { type Notes, notesOf, usableCheckpoint } from './earlier-run.js';

export interface RunOptions extends SettingsOptions {
  /** A shard set. Without it, the run's own, or else a built-in recipe's sample or another's `data/KIND`. */
  readonly data?: string;
  /** The run's folder. One that has checkpoints is resumed. */
  readonly out?: string;
  /** A run, a checkpoint or a weights file that a new run starts from. */
  readonly init?: string;
}

export interface RunPlan {
  readonly out: string;
  readonly layers: Layers;
  readonly remembered: Notes;
  readonly original?: OriginalConfig;
  readonly init?: OpenWeights;
  /** The checkpoint that the run goes on from. */
  readonly resumed?: OpenWeights & { readonly checkpoint: Checkpoint };
  readonly newest?: CheckpointPlace;
}

/** The recipes' choice of Muon, its rate and its length are for networks that start from nothing. */
const FINE_TUNING = { optimizer: { name: 'adamw' } };

export async function planRun(recipe: Recipe, options: RunOptions, log: Log): Promise<RunPlan> {
  const named = options.out === undefined ? undefined : await usableCheckpoint(options.out);
  // A variable that is always exported must not take over a run that has nothing to do with it.
  const isUnrelated = options.data !== undefined || (named && !notesOf(named).original_weights);
  const config = options.config ?? (isUnrelated ? false : undefined);
  const { layers: chosen, original } = await chosenLayers(recipe, { ...options, config }, log);
  if (original?.ignored.length)
    log.info(`Ignored in the config, as they do not apply: ${original.ignored.join(', ')}.`);

  const out =
    options.out ?? original?.run ?? defaultRun(recipe.name, options.data === undefined && hasSample(recipe));
  await requireRunPlace(out);
  const checkpoint = options.out === undefined ? await usableCheckpoint(out) : named;
  const remembered = notesOf(checkpoint?.record.model === recipe.name ? checkpoint : undefined);
  if (remembered.original_weights && !original) {
    log.warn(`Without its --config, this run does not keep ${remembered.original_weights} current.`);
  }
  const start = options.init ?? original?.init;
  const startPaths = start === undefined ? [] : [resolve(start), relative(out, start)];
  if (options.init && checkpoint) {
    if (remembered.init && !remembered.init.some((path) => startPaths.includes(path))) {
      throw new UserError(
        `${out} is a run that did not start from ${options.init}. Give another --out for a new run, or leave out --init to resume it.`,
      );
    }
    log.info(`${out} already has checkpoints, so it resumes and --init is not used.`);
  } else if (options.init && original?.weights && existsSync(original.weights)) {
    throw new UserError(
      `The config resumes from ${original.weights}, so --init cannot apply. Move that file away, or leave out --init.`,
    );
  }
  const init = start && !checkpoint ? await openWeights(start, { log }) : undefined;
  const hasDefaults = original?.weights ? remembered.original_weights : checkpoint;
  const resumed =
    checkpoint?.record.model === recipe.name
      ? await withBase({ path: out, state: checkpoint, checkpoint })
      : undefined;
  const begun = resumed?.checkpoint.record.settings;
  const choosesOptimizer = flatten(recipe.defaults).get('optimizer.name') === AUTO;
  const base = [
    resumed && { origin: out, settings: recipe.formerDefaults ?? {} },
    { origin: out, settings: remembered.settings },
    // A run keeps the optimiser and the monitor that it began with, whatever the defaults are now.
    begun && {
      origin: out,
      settings: {
        optimizer: { name: begun.optimizer.name, average: begun.optimizer.average ?? null },
        train: { monitor: begun.train.monitor },
      },
    },
    hasDefaults ? undefined : original && { origin: 'the config', settings: original.defaults },
    init && impliedBy(init, recipe),
    init && choosesOptimizer ? { origin: init.path, settings: FINE_TUNING } : undefined,
  ];
  const layers = new Layers(recipe.defaults, base, chosen);
  const newest = checkpoint && { path: checkpoint.path, step: checkpoint.step };
  return {
    out,
    layers,
    remembered: checkpoint ? remembered : { ...remembered, init: startPaths },
    original,
    init,
    resumed,
    newest,
  };
}
