// Pairs from images: each is decoded at both embedders' sizes and run through them, once.
import { mapInOrder, type Side } from '@millrace/core/internal';
import { type Crew, spread } from '../conversion/crew.js';
import type { SourceFile } from '../conversion/sources.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { chunksOf, type Located } from '../inputs/items.js';
import { KeySet } from '../key-set.js';
import { isUnreadable, Skip, type Skipped } from '../skip.js';
import type { ImageInput } from './embedder.js';
import { type Copies, openEmbedders, openResizer, type Picture } from './image-workers.js';
import { PairWriter, type Share } from './pair-writer.js';
import type { EmbedderOptions } from './preprocessing.js';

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

/** A few images at a time, without repeats, and then the same again for each jittered copy. */
async function* groupsOf(
  files: readonly SourceFile[],
  inputs: readonly ImageInput[],
  pairs: PairWriter,
  { jitter, crew }: ImagePlan,
): AsyncGenerator<Group> {
  const size = Math.max(IMAGES_AT_ONCE, ...inputs.map(({ batch }) => batch));
  async function* located(): AsyncGenerator<Located<SourceFile>[]> {
    for await (const chunk of chunksOf(files))
      for (let first = 0; first < chunk.length; first += size) yield chunk.slice(first, first + size);
  }
  const recipe = { module: WORKERS, name: 'openResizer', setup: inputs };
  const { run, atOnce } = spread(crew, openResizer(inputs), recipe, {
    atOnce: 1,
    doubts: (all) => all.some(isUnreadable),
  });
  const decoding = mapInOrder(
    located(),
    async (some) => ({ some, decoded: await run(some.map(({ item }) => item)) }),
    atOnce,
  );

  const seen = new KeySet();
  let [items, bytesBefore, current] = [0, 0, files[0]];
  for await (const { some, decoded } of decoding) {
    const [pictures, skipped]: [Picture[], Skipped[]] = [[], []];
    for (const [i, result] of decoded.entries()) {
      const { item, file } = some[i];
      if (file !== current) [bytesBefore, current] = [bytesBefore + current.bytes, file];
      if ('reason' in result) skipped.push(result);
      else if (seen.add(result.key))
        pictures.push({ ...result, origin: item.source, split: pairs.splitFor(file.split, result.key) });
      else skipped.push(new Skip('duplicate', 'an earlier image has the same bytes').of(item.source));
    }
    const progress = { items: (items += some.length), bytes: bytesBefore + some[some.length - 1].reached };
    yield { pictures, copy: 0, skipped, progress };
    const training = pictures.filter(({ split }) => split === 'train');
    for (let copy = 1; copy <= jitter && training.length > 0; copy++)
      yield { pictures: training, copy, skipped: [], progress };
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
    const pairs = new PairWriter(writer, plan.share);
    const recipe = { module: WORKERS, name: 'openEmbedders', setup };
    const { run, atOnce } = spread(plan.crew, embedders, recipe, { atOnce: 1 });
    const groups = groupsOf(files, embedders.inputs, pairs, plan);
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
    writer.about = { widths: pairs.widths, preprocessing: { source, target } };
  } finally {
    await embedders.close();
  }
}
