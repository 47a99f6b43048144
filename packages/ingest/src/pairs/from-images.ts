// Pairs from images: each is decoded at both embedders' sizes and run through them, once.
import { mapInOrder, type Side, SIDES } from '@millrace/core/internal';
import { spread } from '../conversion/cluster.js';
import { heldOutByName } from '../conversion/named-splits.js';
import type { Chunk, Entry, Survey, Work } from '../conversion/reader.js';
import type { ReaderOptions } from '../conversion/request.js';
import { filesBySplit, type SourceFile, type SplitFile } from '../conversion/sources.js';
import { keyOf } from '../fingerprint.js';
import { chunksOf, type Located } from '../inputs/items.js';
import { KeySet } from '../key-set.js';
import { isUnreadable, type Skipped } from '../skip.js';
import { openEmbedders, openResizer, type Picture } from './image-workers.js';
import { describePreprocessing, type EmbedderOptions } from '../embedders/preprocessing.js';
import type { Pair, PairContext } from './storage.js';

/** Decoded at the same time, on sharp's threads. */
const IMAGES_AT_ONCE = 8;
const WORKERS = 'pairs/image-workers.js';

export interface ImagePlan extends Pick<ReaderOptions, 'threads' | 'cluster'> {
  readonly embedders: Readonly<Record<Side, EmbedderOptions>>;
  /** Colour-jittered copies of each training image. */
  readonly jitter: number;
  readonly seed: number;
}

type Embedders = Awaited<ReturnType<typeof openEmbedders>>;

/** The same picture may be saved in other bytes, so its content is what the source's embedder sees. */
type Decoded = Picture & { readonly content: bigint; readonly mayTrain: boolean };

interface Image extends Located<SplitFile> {
  readonly decoded: Decoded | Skipped;
}

/** A few images at a time, with repeats marked before they cost an embedding. */
async function* decodedImages(
  work: Work<SplitFile>,
  { inputs }: Embedders,
  { cluster }: ImagePlan,
): AsyncGenerator<Image[]> {
  const size = Math.max(IMAGES_AT_ONCE, ...inputs.map(({ batch }) => batch));
  const spec = { module: WORKERS, name: 'openResizer', setup: inputs };
  const { run, atOnce } = spread(cluster, openResizer(inputs), spec, {
    atOnce: 1,
    doubts: (all) => all.some(isUnreadable),
  });
  async function* groups(): AsyncGenerator<Located<SplitFile>[]> {
    for await (const chunk of chunksOf(work.pending, work.firstIndexOf)) {
      const own = chunk.filter(({ item, file }) => file.sources.has(item.source));
      for (let first = 0; first < own.length; first += size) yield own.slice(first, first + size);
    }
  }
  const seen = new KeySet();
  // Until a draw has fallen on training, the writer may move any image there.
  let hasTraining = false;
  const decoding = mapInOrder(
    groups(),
    async (group) => ({ group, results: await run(group.map(({ item }) => item)) }),
    atOnce,
  );
  for await (const { group, results } of decoding) {
    yield group.map((located, i): Image => {
      const [result, { source }] = [results[i], located.item];
      if ('reason' in result) return { ...located, decoded: result };
      if (!seen.add(result.key))
        return {
          ...located,
          decoded: { source, reason: 'duplicate', detail: 'an earlier image has the same bytes' },
        };
      const [content, isFree] = [keyOf(result.pixels[0]), located.file.split === 'train'];
      const isDrawn = isFree && work.validates(content);
      hasTraining ||= isFree && !isDrawn;
      return {
        ...located,
        decoded: { ...result, origin: source, content, mayTrain: isFree && !(isDrawn && hasTraining) },
      };
    });
  }
}

async function* read(
  work: Work<SplitFile>,
  embedders: Embedders,
  plan: ImagePlan,
): AsyncGenerator<Chunk<Pair>> {
  const spec = {
    module: WORKERS,
    name: 'openEmbedders',
    setup: { options: plan.embedders, seed: plan.seed },
  };
  const { run, atOnce } = spread(plan.cluster, embedders, spec, { atOnce: 1 });
  /** Each image is followed by its copies. */
  async function embedded(images: readonly Image[]): Promise<Entry<Pair>[]> {
    const entries = images.map(({ file: unit, index, decoded }): Entry<Pair>[] =>
      'reason' in decoded ? [{ unit, index, skipped: decoded }] : [],
    );
    for (let copy = 0; copy <= plan.jitter; copy++) {
      const wanted = images.flatMap(({ decoded }, at) =>
        'reason' in decoded || (copy > 0 && !decoded.mayTrain) ? [] : { decoded, at },
      );
      if (wanted.length === 0) break;
      const [sources, targets] = await run({ pictures: wanted.map(({ decoded }) => decoded), copy });
      wanted.forEach(({ decoded: { origin, key, content }, at }, i) => {
        const { file: unit, index } = images[at];
        const row = { source: sources[i], target: targets[i], origin, index: copy };
        entries[at].push({
          unit,
          index,
          split: unit.split,
          row,
          original: { fingerprint: key, format: 0, content },
        });
      });
    }
    return entries.flat();
  }
  let bytes = 0;
  const groups = decodedImages(work, embedders, plan);
  for await (const { images, entries } of mapInOrder(
    groups,
    async (images) => ({ images, entries: await embedded(images) }),
    atOnce,
  )) {
    for (const { file } of images) bytes += file.bytes / file.sources.size;
    yield { entries, progress: { bytes } };
  }
}

export async function fromImages(
  files: readonly SourceFile[],
  plan: ImagePlan,
): Promise<Survey<Pair, PairContext, SplitFile>> {
  const found: { source: string; file: SourceFile }[] = [];
  for await (const chunk of chunksOf(files))
    for (const { item, file } of chunk) found.push({ source: item.source, file });
  // A training input is held out if its folders say so, also inside an archive.
  const training = found.flatMap(({ source, file }) => (file.split === 'train' ? source : []));
  const units = filesBySplit(found, heldOutByName(training, { arePhotos: true }));
  const embedders = await openEmbedders({ options: plan.embedders, seed: plan.seed }, plan.threads);
  const [source, target] = embedders.inputs;
  const notes = SIDES.map((side, i) =>
    describePreprocessing(side, plan.embedders[side], embedders.inputs[i]),
  );
  return {
    context: { preprocessing: { source, target }, notes },
    units,
    hasVal: units.some(({ split }) => split === 'val'),
    read: (work) => read(work, embedders, plan),
    close: embedders.close,
  };
}
