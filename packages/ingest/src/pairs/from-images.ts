// Pairs from images: each is decoded at both embedders' sizes and run through them, once.
import type { Split } from '@millrace/core';
import { mapInOrder, type Side, SIDES, sum } from '@millrace/core/internal';
import { type Crew, spread } from '../conversion/crew.js';
import { heldOutByName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { keyOf } from '../fingerprint.js';
import type { Item } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { KeySet } from '../key-set.js';
import { isUnreadable, Skip, type Skipped } from '../skip.js';
import type { ImageInput } from './embedder.js';
import { type Copies, openEmbedders, openResizer, type Picture } from './image-workers.js';
import { HELD_OUT_FIRST, PairSplit, type Share } from './pair-split.js';
import { PairWriter } from './pair-writer.js';
import { describePreprocessing, type EmbedderOptions } from './preprocessing.js';

/** Decoded at the same time, on sharp's threads. */
const IMAGES_AT_ONCE = 8;

export interface ImagePlan {
  readonly embedders: Readonly<Record<Side, EmbedderOptions>>;
  /** Colour-jittered copies of each training image. */
  readonly jitter: number;
  readonly share: Share;
  readonly threads?: number;
  readonly crew?: Crew;
}

const WORKERS = 'pairs/image-workers.js';

interface Group extends Copies {
  readonly skipped: readonly Skipped[];
  readonly progress: { items: number; bytes: number };
}

interface Listing {
  readonly count: number;
  has(split: Split): boolean;
  /** The inputs of one split, `size` at a time. */
  items(split: Split, size: number): AsyncGenerator<Item[]>;
}

/** A training input is held out if its folders say so, also inside an archive. */
async function listingOf(files: readonly SourceFile[]): Promise<Listing> {
  const all: { source: string; file: SourceFile }[] = [];
  for await (const chunk of chunksOf(files))
    for (const { item, file } of chunk) all.push({ source: item.source, file });
  const training = all.flatMap(({ source, file }) => (file.split === 'train' ? source : []));
  const named = heldOutByName(training, { arePhotos: true });
  const splitOf = (source: string, file: SourceFile): Split =>
    (file.split === 'train' && named.get(source)) || file.split;
  const holders = { train: new Set<SourceFile>(), val: new Set<SourceFile>(), test: new Set<SourceFile>() };
  for (const { source, file } of all) holders[splitOf(source, file)].add(file);
  return {
    count: all.length,
    has: (split) => holders[split].size > 0,
    async *items(split, size) {
      for await (const chunk of chunksOf(holders[split])) {
        const items = chunk.flatMap(({ item, file }) => (splitOf(item.source, file) === split ? item : []));
        for (let first = 0; first < items.length; first += size) yield items.slice(first, first + size);
      }
    },
  };
}

/** A few images at a time, without repeats, and then the same again for each jittered copy. */
async function* groupsOf(
  files: readonly SourceFile[],
  inputs: readonly ImageInput[],
  { jitter, crew, share }: ImagePlan,
): AsyncGenerator<Group> {
  const size = Math.max(IMAGES_AT_ONCE, ...inputs.map(({ batch }) => batch));
  const listing = await listingOf(files);
  const splits = new PairSplit(listing.has('val') ? { ...share, valShare: 0 } : share);
  const [resizer, recipe] = [openResizer(inputs), { module: WORKERS, name: 'openResizer', setup: inputs }];
  const { run, atOnce } = spread(crew, resizer, recipe, {
    atOnce: 1,
    doubts: (all) => all.some(isUnreadable),
  });
  // The same picture may be saved in other bytes, and what counts is what the source's embedder sees.
  const contentOf = ({ pixels }: Pick<Picture, 'pixels'>): bigint => keyOf(pixels[0]);
  async function* trainingKeys(): AsyncGenerator<bigint> {
    for await (const items of listing.items('train', size))
      for (const result of await resizer.run(items)) if (!('reason' in result)) yield contentOf(result);
  }

  const seen = new KeySet();
  const bytesPerItem = sum(files.map(({ bytes }) => bytes)) / listing.count;
  let items = 0;
  for (const given of HELD_OUT_FIRST) {
    if (given === 'train') await splits.balance(trainingKeys());
    const decoding = mapInOrder(
      listing.items(given, size),
      async (some) => ({ some, decoded: await run(some) }),
      atOnce,
    );
    for await (const { some, decoded } of decoding) {
      const [pictures, skipped]: [Picture[], Skipped[]] = [[], []];
      for (const [i, result] of decoded.entries()) {
        if ('reason' in result) {
          skipped.push(result);
          continue;
        }
        const split = seen.add(result.key)
          ? splits.place(given, contentOf(result))
          : new Skip('duplicate', 'an earlier image has the same bytes');
        if (split instanceof Skip) skipped.push(split.of(some[i].source));
        else pictures.push({ ...result, origin: some[i].source, split });
      }
      const progress = { items: (items += some.length), bytes: items * bytesPerItem };
      yield { pictures, copy: 0, skipped, progress };
      const training = pictures.filter(({ split }) => split === 'train');
      for (let copy = 1; copy <= jitter && training.length > 0; copy++)
        yield { pictures: training, copy, skipped: [], progress };
    }
  }
}

export async function* fromImages(
  writer: ShardWriter,
  files: readonly SourceFile[],
  plan: ImagePlan,
): AsyncGenerator<{ items: number; bytes: number }> {
  const setup = { options: plan.embedders, seed: plan.share.seed };
  const embedders = await openEmbedders(setup, plan.threads);
  try {
    const pairs = new PairWriter(writer);
    const recipe = { module: WORKERS, name: 'openEmbedders', setup };
    const { run, atOnce } = spread(plan.crew, embedders, recipe, { atOnce: 1 });
    const groups = groupsOf(files, embedders.inputs, plan);
    const embedded = mapInOrder(groups, async (group) => ({ ...group, vectors: await run(group) }), atOnce);
    for await (const { pictures, copy, skipped, progress, vectors } of embedded) {
      for (const skip of skipped) writer.skip(skip);
      const [sources, targets] = vectors;
      for (const [i, { split, origin }] of pictures.entries())
        await pairs.add(split, { source: sources[i], target: targets[i], origin, index: copy });
      yield progress;
    }
    await pairs.finish();
    const [source, target] = embedders.inputs;
    const notes = SIDES.map((side, i) =>
      describePreprocessing(side, plan.embedders[side], embedders.inputs[i]),
    );
    writer.about = { widths: pairs.widths, preprocessing: { source, target }, notes };
  } finally {
    await embedders.close();
  }
}
