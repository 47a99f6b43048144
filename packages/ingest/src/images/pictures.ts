// Image files and IDX records as one stream of pixels in one shape.
import { resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { mapInOrder } from '@millrace/core/internal';
import { type Cluster, spread, type Worker } from '../conversion/cluster.js';
import { type Item, orSkipped } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { listFiles, type ReadOptions } from '../inputs/list-files.js';
import { streamsOf } from '../inputs/streams.js';
import { isUnreadable, type Skipped } from '../skip.js';
import { decodeImage, type ImageShape, isImageName } from './decode.js';
import { idxName, idxShape, readIdx } from './idx.js';
import { isParquetName, openParquetImages } from './parquet-images.js';

/** sharp decodes on Node's own threads, which are four. */
const AT_ONCE = 8;
/** For each rank. Small images decode in less time than a round takes to send. */
const GROUPS_PER_ROUND = 4;
/** Small IDX images may be enlarged for a backbone. */
const BYTES_AT_ONCE = 2 ** 22;

export interface Picture {
  /** For an IDX record: the file, a colon and the record's index. */
  readonly source: string;
  /** [height, width, channels] */
  readonly pixels: Uint8Array;
}

type IdxPicture = Picture & { readonly record: number };

export function openDecoder(shape: ImageShape): Worker<Item[], (Picture | Skipped)[]> {
  const decode = (item: Item): Promise<Picture | Skipped> =>
    orSkipped(item, async (bytes) => ({ source: item.source, pixels: await decodeImage(bytes, shape) }));
  return { run: (items) => Promise.all(items.map(decode)) };
}

/** The items, decoded, a few at a time and in order. */
export function decodedItems(
  chunks: AsyncIterable<readonly Item[]>,
  shape: ImageShape,
  cluster?: Cluster,
): AsyncGenerator<(Picture | Skipped)[]> {
  async function* groups(): AsyncGenerator<Item[]> {
    for await (const items of chunks)
      for (let from = 0; from < items.length; from += AT_ONCE) yield items.slice(from, from + AT_ONCE);
  }
  const spec = { module: 'images/pictures.js', name: 'openDecoder', setup: shape };
  const { run, atOnce } = spread(cluster, openDecoder(shape), spec, {
    atOnce: cluster ? GROUPS_PER_ROUND : 1,
    doubts: (pictures) => pictures.some(isUnreadable),
  });
  return mapInOrder(groups(), run, atOnce);
}

/** An IDX file's images, some at a time. */
export async function* idxPictures(
  source: string,
  stored: AsyncIterable<Uint8Array>,
  shape: ImageShape,
  isWanted: (record: number) => boolean = () => true,
): AsyncGenerator<IdxPicture[]> {
  const most = Math.ceil(BYTES_AT_ONCE / (shape.height * shape.width * shape.channels));
  let record = 0;
  for await (const { axes, bytes } of readIdx(source, stored)) {
    const raw = idxShape(source, axes);
    const fits = raw.height === shape.height && raw.width === shape.width && raw.channels === shape.channels;
    const size = raw.height * raw.width * raw.channels;
    const pictures: IdxPicture[] = [];
    for (let at = 0; at < bytes.length; at += size, record++) {
      if (!isWanted(record)) continue;
      if (pictures.length === most) yield pictures.splice(0);
      const pixels = bytes.subarray(at, at + size);
      pictures.push({
        source: `${source}:${record}`,
        record,
        pixels: fits ? pixels : await decodeImage(pixels, { ...shape, raw }),
      });
    }
    yield pictures;
  }
}

/** Every image among the inputs, as a model with that shape was trained on them, or why it cannot be read. */
export async function* readPictures(
  inputs: readonly string[],
  { height, width, channels }: ImageShape,
  options: ReadOptions = {},
): AsyncGenerator<Picture | Skipped> {
  const [files, shape] = [await listFiles(inputs, options), { height, width, channels }];
  const named = new Set(inputs.map((input) => resolve(input)));
  let [found, hasIdx] = [0, false];
  function isWanted({ source, ...item }: Item): boolean {
    const idx = idxName(source);
    hasIdx ||= idx?.part === 'images';
    return (
      !idx &&
      !isParquetName(source) &&
      (isImageName(source) || named.has(resolve(source)) || 'reason' in item)
    );
  }
  async function* items(): AsyncGenerator<Item[]> {
    for await (const chunk of chunksOf(files)) yield chunk.map(({ item }) => item).filter(isWanted);
    for (const { path } of files.filter((file) => isParquetName(file.path)))
      for await (const rows of (await openParquetImages(path))?.read() ?? [])
        yield rows.map(({ item }) => item);
  }
  for await (const some of decodedItems(items(), shape)) {
    found += some.length;
    yield* some;
  }
  for await (const { source, bytes } of streamsOf(hasIdx ? files : [])) {
    if (idxName(source)?.part === 'images')
      for await (const some of idxPictures(source, bytes, shape)) yield* some;
  }
  if (found === 0 && !hasIdx) throw new UserError(`There are no images in ${inputs.join(', ')}.`);
}
