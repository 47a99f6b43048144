// Tries settings and seeds as ordinary runs in one folder, and ranks them by validation.
import { join, relative } from 'node:path';
import { type Ranks, UserError } from '@millrace/core';
import { ALONE, flatten, type FolderLock, lockFolder } from '@millrace/core/internal';
import { metricText } from '@millrace/eval/internal';
import { useDevice } from '@millrace/tensor';
import { hasSample, recipeNamed } from '../catalog.js';
import { defaultSweep } from '../default-folders.js';
import { type Log, SILENT } from '../log.js';
import { count, counted } from '../numbers.js';
import type { Recipe } from '../recipe.js';
import { chosenLayers } from '../settings/gather.js';
import { type Layer, Layers } from '../settings/layers.js';
import { type CommonSettings, MACHINE_KEYS } from '../settings/schema.js';
import { findData } from '../training/data.js';
import { hostMemory, statedMemory } from '../training/memory-check.js';
import type { RunOptions } from '../training/plan.js';
import { type Choice, choicesOf, nameOf, parseVaried, type Range, type Varied } from './choices.js';
import { type FinishedRun, leadingRuns, rank, type Ranking } from './ranking.js';
import { isSweep, requireSweepPlace, writeSweep } from './sweep-record.js';
import { type Outcome, runTrial, type Trial } from './trial.js';
import { type RecipeLoader, TrialProcess } from './trial-process.js';

const DEFAULT_SEEDS = 3;

export interface SweepOptions extends RunOptions {
  /** The values or the range of each setting, or texts as after --vary. */
  readonly vary?: Varied | readonly string[];
  /** Draws this many settings at random, in place of every combination. */
  readonly draws?: number;
  /** How many seeds each is run with, counting from `seed`. */
  readonly seeds?: number;
  /** Runs at a time on each rank: by default one to a core, or one on a card. */
  readonly jobs?: number;
  /** Without it, a recipe that is not built in runs in this process, one run at a time. */
  readonly loader?: RecipeLoader;
  /** From `withRanks`. They share the runs out, and every one gets the result. */
  readonly ranks?: Ranks;
  /** Aborting it saves the runs that are under way, and rejects with its reason. */
  readonly signal?: AbortSignal;
  readonly log?: Log;
}

export interface Swept extends Ranking {
  readonly out: string;
  /** The folder of the best run of the best settings. */
  readonly best: string;
}

type PlannedRun = Omit<FinishedRun, 'outcome'>;

/** Refuses a setting that any of the runs would, before the first begins. */
function planRuns(recipe: Recipe, layers: readonly Layer[], options: SweepOptions): PlannedRun[] {
  const { vary = {}, draws, seeds = DEFAULT_SEEDS } = options;
  if (![draws ?? 1, seeds, options.jobs ?? 1].every((value) => Number.isInteger(value) && value > 0))
    throw new RangeError('draws, seeds and jobs must be whole numbers of at least 1.');
  const varied = Array.isArray(vary) ? parseVaried(vary) : (vary as Varied);
  const fixed = ['seed', ...MACHINE_KEYS, ...(options.steps === undefined ? [] : ['train.steps'])];
  const key = fixed.find((each) => each in varied);
  if (key)
    throw new UserError(
      `--vary cannot have ${key}, which --${key === 'seed' ? 'seeds' : key.split('.').at(-1)} sets.`,
    );
  const parse = (settings: Choice): CommonSettings =>
    new Layers(recipe.defaults, [], [...layers, { origin: '--vary', settings }]).parse(recipe.schema);
  function isWhole(setting: string, { from, to }: Range): boolean {
    if (!Number.isInteger(from) || !Number.isInteger(to)) return false;
    try {
      return !parse({ [setting]: from + 0.5 });
    } catch {
      return true;
    }
  }
  const { seed } = parse({});
  const choices = choicesOf(varied, { draws, seed, seeds, isWhole });
  choices.forEach(parse);
  return choices.flatMap((choice) =>
    Array.from({ length: seeds }, (_, i) => ({
      choice,
      seed: seed + i,
      folder: join(nameOf(choice), `seed-${seed + i}`),
    })),
  );
}

async function builtInLoader(recipe: Recipe): Promise<RecipeLoader | undefined> {
  if (!hasSample(recipe) || recipe !== (await recipeNamed(recipe.name))) return undefined;
  return { module: new URL('../catalog.js', import.meta.url).href, name: 'recipeNamed', model: recipe.name };
}

/** Runs one rank's trials, each on the first job that is free. An error saves and stops the others. */
async function runTrials(
  recipe: Recipe,
  trials: readonly Trial[],
  given: CommonSettings,
  { ranks = ALONE, signal, log = SILENT, ...options }: SweepOptions,
): Promise<Outcome[]> {
  const cores = given.threads ?? ranks.cores;
  const device = await useDevice({ device: given.device, threads: cores, localRank: ranks.localRank });
  const loader = options.loader ?? (await builtInLoader(recipe));
  const wanted = loader ? (options.jobs ?? (device.name === 'cpu' ? cores : 1)) : 1;
  const jobs = Math.max(1, Math.min(wanted, trials.length));
  const threads = Math.max(1, Math.floor(cores / jobs));
  const memory = (statedMemory() ?? device.memory ?? hostMemory()) / jobs;
  log.info(`${counted(jobs, 'run')} at a time on ${device.name}, with ${counted(threads, 'thread')} each.`);

  const failed = new AbortController();
  const stop = AbortSignal.any([failed.signal, ...(signal ? [signal] : [])]);
  const [waiting, outcomes, warned] = [trials.entries(), [] as Outcome[], new Set<string>()];
  let ended = 0;
  function tell({ out }: Trial, outcome: Outcome): void {
    const place = `${count(++ended)} of ${count(trials.length)}, ${out}`;
    if ('failure' in outcome) {
      const advice = jobs > 1 && outcome.failure.includes('memory') ? ' Fewer --jobs leave it more.' : '';
      return log.warn(`${place} failed. ${outcome.failure}${advice}`);
    }
    const { metric, metrics, step, warnings } = outcome;
    log.info(`${place}: ${metric} ${metricText(metric, metrics[metric])} at step ${count(step)}`);
    for (const warning of warnings)
      if (warned.size < warned.add(warning).size) log.warn(`${out}: ${warning}`);
  }
  async function job(): Promise<void> {
    const other = loader && jobs > 1 ? new TrialProcess(loader, memory) : undefined;
    try {
      for (const [i, planned] of waiting) {
        stop.throwIfAborted();
        const trial = { ...planned, threads };
        outcomes[i] = await (other ? other.run(trial, stop) : runTrial(recipe, trial, stop));
        tell(trial, outcomes[i]);
      }
    } catch (error) {
      failed.abort(error);
    } finally {
      await other?.close();
    }
  }
  await Promise.all(Array.from({ length: jobs }, job));
  if (signal?.aborted) log.info('Interrupted. Run the same command again to resume.');
  stop.throwIfAborted();
  return outcomes;
}

/** Trains a recipe with each choice of settings and each seed, or resumes doing so, as `millrace sweep` does. */
export async function sweep(recipe: Recipe, options: SweepOptions): Promise<Swept> {
  const {
    ranks = ALONE,
    signal = new AbortController().signal,
    preset,
    settings,
    steps,
    device,
    init,
  } = options;
  const log = ranks.rank === 0 ? (options.log ?? SILENT) : SILENT;
  const { set = [], config = false } = options;
  const { layers, original } = await chosenLayers(recipe, { ...options, config }, log);
  if (original?.attach)
    throw new UserError(
      `${config} names files that a run keeps current, and a sweep's runs would overwrite each other's. Give the settings with --set.`,
    );
  const runs = planRuns(recipe, layers, options);
  const given = new Layers(recipe.defaults, [], layers).parse(recipe.schema);
  const out = options.out ?? defaultSweep(recipe.name, options.data === undefined && hasSample(recipe));

  const { shards, mark } = await findData(
    recipe,
    given,
    { given: options.data, original },
    ranks,
    signal,
    log,
  );
  let lock: FolderLock | undefined;
  try {
    const chosen = layers.flatMap((layer) => [...flatten(layer.settings)]);
    const shared = {
      ...Object.fromEntries(
        chosen.filter(([key, value]) => value !== undefined && !['seed', ...MACHINE_KEYS].includes(key)),
      ),
      'the model': recipe.name,
      'the data': shards.manifest.last_part,
      '--init': init && relative(out, init),
    };
    if (ranks.rank === 0) {
      await requireSweepPlace(out, shared);
      lock = await lockFolder(out);
      if (!isSweep(out)) await writeSweep(out, shared);
    }
    await ranks.all(undefined);
    if (!isSweep(out)) throw new UserError(`${out} must be on a file system that all ranks share.`);
    const share = ranks.size > 1 ? `, shared among ${ranks.size} ranks; this one's follow` : '';
    log.info(`A sweep of ${counted(runs.length, 'run')} in ${out}${share}.`);

    const common = { preset, config, settings, steps, device, init, data: shards.folder };
    const trials = runs
      .filter((_, i) => i % ranks.size === ranks.rank)
      .map(({ choice, seed, folder }) => ({
        ...common,
        set: [...set, ...Object.entries(choice).map(([key, value]) => `${key}=${JSON.stringify(value)}`)],
        seed,
        out: join(out, folder),
        localRank: ranks.localRank,
      }));
    const outcomes = await ranks.all(await runTrials(recipe, trials, given, { ...options, log }));
    const finished = runs.map((run, i) => ({
      ...run,
      outcome: outcomes[i % ranks.size][Math.floor(i / ranks.size)],
    }));
    const ranking = rank(finished, recipe.metrics);
    if (!ranking) throw new UserError(`Every run failed. ${(outcomes[0][0] as { failure: string }).failure}`);
    if (lock) await writeSweep(out, shared, ranking);
    return { out, best: join(out, leadingRuns(ranking, 1)[0]), ...ranking };
  } finally {
    lock?.release();
    mark.release();
  }
}
