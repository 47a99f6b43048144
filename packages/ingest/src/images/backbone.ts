// Images through a frozen backbone: once each when they are converted, and in the same way for a prediction.
import { UserError } from '@millrace/core';
import { type BackboneEncoding, type ImageEncoding, mapInOrder, sha256 } from '@millrace/core/internal';
import { type Cluster, spread, type Worker } from '../conversion/cluster.js';
import type { Chunk, Entry, Work } from '../conversion/reader.js';
import { type BackboneFile, readBackboneFile } from '../embedders/backbone-file.js';
import { Embedder } from '../embedders/embedder.js';
import { describeScaling, type EmbedderOptions, scalingOf } from '../embedders/preprocessing.js';
import { firstNonFinite } from '../pairs/vectors.js';
import type { Picture } from './pictures.js';
import { probeScaling } from './scaling-probe.js';
import type { ImageRow } from './units.js';
import { keyedVector } from './vector-storage.js';

const IMAGES_AT_ONCE = 8;

export type BackboneWorker = Required<Worker<readonly Picture[], Float32Array[]>>;

export interface Backbone {
  readonly options: EmbedderOptions;
  readonly encoding: BackboneEncoding;
  readonly notes: readonly string[];
  readonly worker: BackboneWorker;
}

function workerOf(embedder: Embedder, scaling: BackboneEncoding['scaling']): BackboneWorker {
  let running: Promise<unknown> = Promise.resolve();
  async function embed(pictures: readonly Picture[]): Promise<Float32Array[]> {
    const vectors = await embedder.embed(
      pictures.map(({ pixels }) => pixels),
      scaling,
    );
    const broken = vectors.findIndex((vector) => firstNonFinite(vector) >= 0);
    if (broken < 0) return vectors;
    throw new UserError(
      `${embedder.path} gives NaN or infinity for ${pictures[broken].source}. Check its scaling (--backbone-scaling).`,
    );
  }
  return {
    run: (pictures) =>
      (running = running.catch(() => {}).then(() => embed(pictures))) as Promise<Float32Array[]>,
    close: () => running.catch(() => {}).then(() => embedder.release()),
  };
}

export const openEmbedder = (
  options: EmbedderOptions,
  { bytes, output }: Omit<BackboneFile, 'skipsSoftmax'>,
  threads?: number,
): Promise<Embedder> => Embedder.open({ ...options, output }, 'backbone', threads, bytes);

/** For another rank, which reads the file itself. */
export async function openBackboneWorker(
  { options, encoding }: Pick<Backbone, 'options' | 'encoding'>,
  threads: number,
): Promise<BackboneWorker> {
  const file = await readBackboneFile(options);
  if (sha256(file.bytes) !== encoding.sha256)
    throw new UserError(`${options.model} is not the same file on every rank.`);
  return workerOf(await openEmbedder(options, file, threads), encoding.scaling);
}

/** Each picture's vector from the backbone that a model was trained on, whose file was kept. */
export async function* throughKeptBackbone(
  pictures: AsyncIterable<Picture>,
  { width, height, backbone }: ImageEncoding,
  { path, bytes }: { readonly path: string; readonly bytes: Uint8Array },
): AsyncGenerator<{ source: string; example: Float32Array }, void> {
  const { output, scaling, input } = backbone as BackboneEncoding;
  const worker = workerOf(
    await openEmbedder({ model: path, size: [width, height] }, { bytes, output }),
    scaling,
  );
  const waiting: Picture[] = [];
  async function* flush(): AsyncGenerator<{ source: string; example: Float32Array }> {
    const vectors = await worker.run(waiting);
    yield* waiting.splice(0).map(({ source }, i) => ({ source, example: vectors[i] }));
  }
  try {
    for await (const picture of pictures) if (waiting.push(picture) >= (input.batch ?? 1)) yield* flush();
    yield* flush();
  } finally {
    await worker.close();
  }
}

/** Decides what the file and the options leave open. `sample` gives some training images, if they are needed. */
export async function* settleBackbone(
  embedder: Embedder,
  options: EmbedderOptions,
  file: BackboneFile,
  sample: () => AsyncGenerator<void, ImageRow[]>,
): AsyncGenerator<void, Backbone> {
  const { type, channels, channelsFirst, hasOwnSize, width, height } = embedder.input;
  const isOpen = !(options.scaling ?? options.mean ?? options.std) && type !== 'uint8';
  const probed = isOpen ? yield* probeScaling(embedder, options, yield* sample()) : undefined;
  const scaling = scalingOf(
    { ...options, scaling: options.scaling ?? probed?.scaling },
    'backbone',
    type === 'uint8',
  );
  const { dims, featureAxis, length } = embedder.layout;
  const encoding: BackboneEncoding = {
    sha256: sha256(file.bytes),
    scaling,
    input: { channels, channels_first: channelsFirst, batch: await embedder.onlyBatch() },
    output: file.output,
    pooling: featureAxis === undefined ? undefined : { rank: dims.length, axis: featureAxis },
    length,
  };
  const notes = [
    `The backbone gets ${describeScaling({ ...scaling, width, height, channels })}.`,
    probed?.note,
    hasOwnSize || options.size
      ? undefined
      : 'It states no size, so that one is assumed. Give another with --size.',
    `Each image is stored as ${length} numbers: its "${file.output}"${file.skipsSoftmax ? ', from before its softmax' : ''}` +
      `${featureAxis === undefined ? '' : `, averaged from [${dims.slice(1).join(', ')}]`}.`,
  ].filter((note) => note !== undefined);
  return { options, encoding, notes, worker: workerOf(embedder, scaling) };
}

/** The same entries, with each image's key and vector in place of its pixels. */
export function embedded(
  chunks: AsyncIterable<Chunk<ImageRow>>,
  { worker, options, encoding }: Backbone,
  { firstIndexOf }: Pick<Work, 'firstIndexOf'>,
  cluster?: Cluster,
): AsyncGenerator<Chunk<ImageRow>> {
  const spec = { module: 'images/backbone.js', name: 'openBackboneWorker', setup: { options, encoding } };
  const { run, atOnce } = spread(cluster, worker, spec, { atOnce: 1 });
  const { batch = 1 } = encoding.input;
  const size = batch * Math.ceil(IMAGES_AT_ONCE / batch);
  async function* groups(): AsyncGenerator<Chunk<ImageRow>> {
    const waiting: Entry<ImageRow>[] = [];
    let progress: Chunk<ImageRow>['progress'];
    for await (const chunk of chunks) {
      ({ progress } = chunk);
      waiting.push(...chunk.entries.filter(({ unit, index = 0 }) => !unit || index >= firstIndexOf(unit)));
      while (waiting.length >= size) yield { entries: waiting.splice(0, size), progress };
    }
    if (waiting.length > 0) yield { entries: waiting, progress };
  }
  async function embed({ entries, progress }: Chunk<ImageRow>): Promise<Chunk<ImageRow>> {
    const vectors = await run(
      entries.flatMap((entry) =>
        'row' in entry ? { source: entry.row.source, pixels: entry.row.value } : [],
      ),
    );
    let next = 0;
    const withVector = (row: ImageRow): ImageRow => ({
      ...row,
      value: keyedVector(row.value, vectors[next++]),
    });
    return {
      entries: entries.map((entry) => ('row' in entry ? { ...entry, row: withVector(entry.row) } : entry)),
      progress,
    };
  }
  return mapInOrder(groups(), embed, atOnce);
}
