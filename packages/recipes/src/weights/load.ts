// From stored weights to their recipe, and to a network that has them.
import { openShards, type ShardSet, UserError } from '@millrace/core';
import { RECIPE_NAMES, recipeNamed } from '../catalog.js';
import { openDevice } from '../devices/select.js';
import { SILENT } from '../log.js';
import type { Network, NetworkPlan, PredictRequest, Recipe } from '../recipe.js';
import { chosenLayers, type SettingsOptions } from '../settings/gather.js';
import { type Layer, Layers } from '../settings/layers.js';
import type { CommonSettings } from '../settings/schema.js';
import { dataOfRun, requireStillThere } from '../training/data-place.js';
import { notesOf } from '../training/earlier-run.js';
import { givenBatchSize, stepFlops, type Use } from '../training/step-flops.js';
import { giveWeights } from './give.js';
import { type CheckpointChoice, openWeights, type OpenWeights } from './open.js';

export interface LoadOptions extends SettingsOptions, CheckpointChoice {
  /** A run, a checkpoint or a weights file. */
  readonly weights: string | OpenWeights;
  /** A shard set. Without it, the run's own. */
  readonly data?: string;
}

export interface LoadedModel<Net, Settings, Request, Prediction> {
  readonly network: Net;
  readonly settings: Settings;
  predict(request: Request): AsyncIterable<Prediction>;
  dispose(): void;
}

const recognises = (recipe: Recipe, { state }: OpenWeights): object | undefined =>
  recipe.recognise(state.weights, state.metadata ?? {});

export const storedName = ({ checkpoint, state }: OpenWeights): string | undefined =>
  checkpoint?.record.model ?? state.metadata?.model;

/** The recipe that the weights name is tried first, which spares loading the others. */
export async function findRecipe(
  opened: OpenWeights,
  own: readonly Recipe[] = [],
): Promise<Recipe | undefined> {
  const stored = storedName(opened);
  const named = own.find(({ name }) => name === stored);
  // An outside recipe's run has that recipe's settings, even if its network is one of ours.
  const isOutside = notesOf(opened.checkpoint).data !== undefined && !RECIPE_NAMES.includes(stored ?? '');
  if (named || isOutside) return named;
  for (const name of [...RECIPE_NAMES.filter((name) => name === stored), ...RECIPE_NAMES]) {
    const recipe = await recipeNamed(name);
    if (recognises(recipe, opened)) return recipe;
  }
  return undefined;
}

const NAME_THE_MODULE = 'Name the module that exports its recipe, as in --model ./my-recipe.js.';

/** One of `own`, or a built-in one. A stored file only ever gives a name: it is never taken for code to load. */
export async function recipeOf(
  opened: OpenWeights,
  own?: readonly Recipe[],
  advice = NAME_THE_MODULE,
): Promise<Recipe> {
  const [recipe, stored] = [await findRecipe(opened, own), storedName(opened)];
  if (recipe) return recipe;
  const builtIn = RECIPE_NAMES.join(', ');
  throw new UserError(
    stored === undefined || RECIPE_NAMES.includes(stored)
      ? `${opened.path} does not hold the weights of a model that Millrace knows (${builtIn}).`
      : `${opened.path} holds ${stored} weights, and that is not a built-in model (${builtIn}). ${advice}`,
  );
}

export const impliedBy = (opened: OpenWeights, recipe: Recipe): Layer => ({
  origin: opened.path,
  settings: { model: recognises(recipe, opened) },
});

/** Refuses another model's weights. */
export async function weightsFor(recipe: Recipe, options: LoadOptions): Promise<OpenWeights> {
  const { weights } = options;
  const opened = typeof weights === 'string' ? await openWeights(weights, options) : weights;
  if (recognises(recipe, opened)) return opened;
  const held = (await findRecipe(opened))?.name ?? storedName(opened);
  const what = held === undefined || held === recipe.name ? 'other' : held;
  throw new UserError(`${opened.path} holds ${what} weights, not ${recipe.name}.`);
}

/** The shard set that was named, or else the one that the weights were trained on. */
export async function folderFor({ path, checkpoint }: OpenWeights, named?: string): Promise<string> {
  if (named !== undefined) return named;
  const folder = checkpoint && (await dataOfRun(checkpoint));
  if (folder === undefined)
    throw new UserError(`${path} does not say what data it was trained on. Name a shard set with --data.`);
  requireStillThere(folder);
  return folder;
}

export async function planNetwork<Settings extends CommonSettings>(
  recipe: Recipe<Network, Settings>,
  weights: OpenWeights,
  options: LoadOptions,
  shards?: ShardSet,
): Promise<NetworkPlan<Settings> & { readonly layers: Layers }> {
  const { log = SILENT } = options;
  const { path, state, checkpoint } = weights;
  const { layers, original } = await chosenLayers(recipe, options, log);
  // An original tool's config names the device that it trains on, which is not needed here.
  if (original && options.device === undefined) layers.push({ origin: path, settings: { device: null } });
  const former = checkpoint && { origin: path, settings: recipe.formerDefaults ?? {} };
  const remembered = { origin: path, settings: notesOf(checkpoint).settings };
  const stored = { origin: path, settings: recipe.dataSettingsIn?.(state.metadata ?? {}) ?? {} };
  const all = new Layers(
    recipe.defaults,
    [former, remembered, stored],
    [...layers, impliedBy(weights, recipe)],
  );
  return {
    layers: all,
    settings: all.parse(recipe.schema),
    sources: {
      weights,
      shards: async () => shards ?? openShards(await folderFor(weights, options.data), recipe.kinds),
      purpose: 'use',
      signal: undefined,
      onlyPredicts: false,
      log,
    },
  };
}

interface Purpose {
  readonly use?: Use;
  /** For a set that is open. */
  readonly shards?: ShardSet;
  /** @internal */
  readonly onlyPredicts?: boolean;
}

/** Starts the device that suits `use`, and builds a network that has the weights. */
export async function loadModel<
  Net extends Network,
  Settings extends CommonSettings,
  Request extends PredictRequest,
  Prediction,
>(
  recipe: Recipe<Net, Settings, Request, Prediction>,
  options: LoadOptions,
  { use = 'predict', shards, onlyPredicts = false }: Purpose = {},
): Promise<LoadedModel<Net, Settings, Request, Prediction>> {
  const { log = SILENT } = options;
  const weights = await weightsFor(recipe, options);
  const { settings, sources, layers } = await planNetwork(recipe, weights, options, shards);
  const placeNetwork = await openDevice(settings, log);
  const network = await recipe.create(settings, { ...sources, onlyPredicts });
  try {
    giveWeights(network, weights);
    await placeNetwork(network, stepFlops(network, use, givenBatchSize(layers, settings)));
  } catch (error) {
    network.dispose();
    throw error;
  }
  const context = { settings, stored: weights.state.metadata, log };
  return {
    network,
    settings,
    predict(request) {
      if (recipe.predict) return recipe.predict(network, request, context);
      throw new UserError(`The recipe ${recipe.name} has no predict function.`);
    },
    dispose: () => network.dispose(),
  };
}
