// From opened weights to their model, and to a network that has them.
import { markInUse, openShards, type ShardSet, type Split, UserError } from '@millrace/core';
import { loadWeights } from '@millrace/models';
import { MODELS } from '../catalog.js';
import { trainedRowsOf } from '../held-out/history.js';
import {
  describeHeldOut,
  NothingUnseen,
  nothingUnseen,
  type Scored,
  unseenPart,
} from '../held-out/unseen.js';
import { namesOf } from '../listing.js';
import { kindsOf } from '../look-up.js';
import type { ModelEntry, Network } from '../model-entry.js';
import { chosenLayers, type SettingsFlags } from '../settings/gather.js';
import { type Layer, Layers } from '../settings/layers.js';
import type { CommonSettings } from '../settings/schema.js';
import { openDevice } from '../start-device.js';
import { dataOfRun, requireStillThere } from '../training/data-place.js';
import { notesOf } from '../training/earlier-run.js';
import { givenBatchSize, stepFlops, type Use } from '../training/step-flops.js';
import type { OpenWeights } from './open.js';

interface KnownWeights extends OpenWeights {
  readonly entry: ModelEntry;
}

export interface NetworkFlags extends SettingsFlags {
  readonly data?: string;
  /** What the network will do, if it will compute. */
  readonly use?: Use;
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
async function folderFor({ path, checkpoint }: KnownWeights, named?: string): Promise<string> {
  if (named !== undefined) return named;
  const folder = checkpoint && (await dataOfRun(checkpoint));
  if (folder === undefined)
    throw new UserError(`${path} does not say what data it was trained on. Name a shard set with --data.`);
  requireStillThere(folder);
  return folder;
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
  const all = new Layers(entry.defaults, [remembered], [...layers, impliedBy(known, entry)]);
  const settings = all.parse(entry.schema);
  const settleDevice = await openDevice(settings);
  const network = await entry.create(settings, {
    weights: known,
    shards: async () => shards ?? openShards(await folderFor(known, flags.data), kindsOf(entry)),
    purpose: 'use',
  });
  try {
    loadWeights(network.parameters, state.weights, path);
    await settleDevice(network, flags.use ? stepFlops(network, flags.use, givenBatchSize(all, settings)) : 0);
    return await work(network, settings);
  } finally {
    network.dispose();
  }
}

/** A score of `val` or `test` leaves out the rows that the weights have trained on. */
export async function evaluateWeights(
  known: KnownWeights,
  split: Split | 'all',
  flags: NetworkFlags = {},
): Promise<Scored> {
  const { entry, path } = known;
  const folder = await folderFor(known, flags.data);
  const mark = await markInUse(folder);
  try {
    const shards = await openShards(folder, kindsOf(entry));
    const score = async (network: Network, settings: CommonSettings): Promise<Scored> => {
      if (split === 'train' || split === 'all') return entry.evaluate(network, shards, split, { settings });
      const trained = await trainedRowsOf(known, entry, shards);
      const unseen = await unseenPart(trained, shards, split, { window: entry.windowOf?.(network) });
      if (unseen.isEmpty)
        throw new NothingUnseen(`${nothingUnseen(shards, split, path)} Give --data with other rows.`);
      const evaluation = await entry.evaluate(network, unseen.shards, split, { settings });
      describeHeldOut(unseen.heldOut, shards, split, path);
      return { ...evaluation, held_out: unseen.heldOut };
    };
    return await withNetwork(known, { config: false, ...flags, use: 'evaluate' }, score, shards);
  } finally {
    mark.release();
  }
}
