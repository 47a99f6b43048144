// From opened weights to their model, and to a network that has them.
import { openShards, type ShardSet, type Split, UserError } from '@millrace/core';
import type { Evaluation } from '@millrace/eval';
import { loadWeights } from '@millrace/models';
import { MODELS } from '../catalog.js';
import { namesOf } from '../listing.js';
import { kindsOf } from '../look-up.js';
import type { ModelEntry, Network } from '../model-entry.js';
import { chosenLayers, type SettingsFlags } from '../settings/gather.js';
import { type Layer, Layers } from '../settings/layers.js';
import type { CommonSettings } from '../settings/schema.js';
import { startDevice } from '../start-device.js';
import { notesOf } from '../training/earlier-run.js';
import type { OpenWeights } from './open.js';

interface KnownWeights extends OpenWeights {
  readonly entry: ModelEntry;
}

export interface NetworkFlags extends SettingsFlags {
  readonly data?: string;
}

/** The model that the weights name is tried first, which spares loading the others. */
export async function findModel({
  state: { weights, metadata = {} },
}: OpenWeights): Promise<ModelEntry | undefined> {
  for (const listing of [...MODELS.filter(({ name }) => name === metadata.model), ...MODELS]) {
    const entry = await listing.load();
    if (entry.recognise(weights, metadata)) return entry;
  }
  return undefined;
}

export async function withModel(opened: OpenWeights): Promise<KnownWeights> {
  const entry = await findModel(opened);
  if (entry) return { ...opened, entry };
  throw new UserError(
    `${opened.path} does not hold the weights of a model that Millrace knows (${namesOf(MODELS).join(', ')}).`,
  );
}

export function impliedBy({ path, state }: OpenWeights, entry: ModelEntry): Layer {
  return { origin: path, settings: { model: entry.recognise(state.weights, state.metadata ?? {}) } };
}

/** The shard set that was named, or else the one that the weights were trained on. */
export function shardsFor({ path, checkpoint, entry }: KnownWeights, named?: string): Promise<ShardSet> {
  const folder = named ?? notesOf(checkpoint).data;
  if (folder !== undefined) return openShards(folder, kindsOf(entry));
  throw new UserError(`${path} does not say what data it was trained on. Name a shard set with --data.`);
}

/** Starts the device, and runs `work` on a network that has the weights. `shards` is for a set that is open already. */
export async function withNetwork<T>(
  known: KnownWeights,
  flags: NetworkFlags,
  work: (network: Network, settings: CommonSettings) => T | Promise<T>,
  shards?: ShardSet,
): Promise<T> {
  const { path, state, checkpoint, entry } = known;
  const { layers, original } = await chosenLayers(entry, flags);
  // An original tool's config names the device that it trains on, which is not needed here.
  if (original && flags.device === undefined) layers.push({ origin: path, settings: { device: null } });
  const remembered = { origin: path, settings: notesOf(checkpoint).settings };
  const settings = new Layers(entry.defaults, [remembered], [...layers, impliedBy(known, entry)]).parse(
    entry.schema,
  );
  await startDevice(settings);
  const network = await entry.create(settings, {
    weights: known,
    shards: async () => shards ?? shardsFor(known, flags.data),
    purpose: 'use',
  });
  try {
    loadWeights(network.parameters, state.weights, path);
    return await work(network, settings);
  } finally {
    network.dispose();
  }
}

export function evaluateWeights(
  known: KnownWeights,
  shards: ShardSet,
  split: Split | 'all',
  flags: NetworkFlags = {},
): Promise<Evaluation> {
  return withNetwork(
    known,
    { config: false, ...flags },
    (network, settings) => known.entry.evaluate(network, shards, split, { settings }),
    shards,
  );
}
