// Works out from the flags, a config and an earlier run what the train command is to do.
import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import type { Checkpoint } from '@millrace/train';
import { requireRunPlace } from '@millrace/train/internal';
import { defaultRun } from '../default-folders.js';
import type { CheckpointPlace, ModelEntry, OriginalConfig } from '../model-entry.js';
import { chosenLayers, type SettingsFlags } from '../settings/gather.js';
import { Layers } from '../settings/layers.js';
import { say, warn } from '../terminal.js';
import { impliedBy } from '../weights/network.js';
import { openWeights, type OpenWeights } from '../weights/open.js';
import { type Notes, notesOf, usableCheckpoint } from './earlier-run.js';

export interface TrainFlags extends SettingsFlags {
  readonly data?: string;
  readonly out?: string;
  readonly init?: string;
  readonly json?: boolean;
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

export async function planRun(entry: ModelEntry, flags: TrainFlags): Promise<RunPlan> {
  const named = flags.out === undefined ? undefined : await usableCheckpoint(flags.out);
  // A variable that is always exported must not take over a run that has nothing to do with it.
  const isUnrelated = flags.data !== undefined || (named && !notesOf(named).original_weights);
  const config = flags.config ?? (isUnrelated ? false : undefined);
  const { layers: chosen, original } = await chosenLayers(entry, { ...flags, config });
  if (original?.ignored.length)
    say(`Ignored in the config, as they do not apply: ${original.ignored.join(', ')}.`);

  const out = flags.out ?? original?.run ?? defaultRun(entry.name, flags.data === undefined);
  await requireRunPlace(out);
  const checkpoint = flags.out === undefined ? await usableCheckpoint(out) : named;
  const remembered = notesOf(checkpoint?.record.model === entry.name ? checkpoint : undefined);
  if (remembered.original_weights && !original) {
    warn(`Without its --config, this run does not keep ${remembered.original_weights} current.`);
  }
  const start = flags.init ?? original?.init;
  const startPaths = start === undefined ? [] : [resolve(start), relative(out, start)];
  if (flags.init && checkpoint) {
    if (remembered.init && !remembered.init.some((path) => startPaths.includes(path))) {
      throw new UserError(
        `${out} is a run that did not start from ${flags.init}. Give another --out for a new run, or leave out --init to resume it.`,
      );
    }
    say(`${out} already has checkpoints, so it resumes and --init is not used.`);
  } else if (flags.init && original?.weights && existsSync(original.weights)) {
    throw new UserError(
      `The config resumes from ${original.weights}, so --init cannot apply. Move that file away, or leave out --init.`,
    );
  }
  const init = start && !checkpoint ? await openWeights(start) : undefined;
  const hasRecipe = original?.weights ? remembered.original_weights : checkpoint;
  const resumed =
    checkpoint?.record.model === entry.name ? { path: out, state: checkpoint, checkpoint } : undefined;
  const base = [
    { origin: out, settings: remembered.settings },
    hasRecipe ? undefined : original && { origin: 'the config', settings: original.recipe },
    init && impliedBy(init, entry),
  ];
  const layers = new Layers(entry.defaults, base, chosen);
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
