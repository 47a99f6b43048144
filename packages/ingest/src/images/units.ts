// A catalogue's images as the units of a conversion, and their pixels.
import { crc32 } from 'node:zlib';
import type { Split } from '@millrace/core';
import type { Chunk, Entry, Position, Work } from '../conversion/reader.js';
import type { ReaderOptions } from '../conversion/request.js';
import { keyWith, type SourceFile } from '../conversion/sources.js';
import type { Example } from '../examples/gathered-examples.js';
import type { Item } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { streamsOf } from '../inputs/streams.js';
import type { Catalogue, ParquetSet } from './catalogue.js';
import type { ImageShape } from './decode.js';
import type { Placed } from './folders.js';
import { decodedItems, idxPictures } from './pictures.js';

export type ImageRow = Example<Uint8Array>;

/** The images of one file that are read in one way. */
export type ImageUnit = SourceFile & ({ images: string[] } | { idx: string[] } | { parquet: ParquetSet });

export function unitsOf({ holders, images, idx, parquet }: Catalogue): ImageUnit[] {
  const units: ImageUnit[] = [];
  for (const [file, sources] of holders) {
    const [pictures, sets] = [images, idx].map((known) => sources.filter((source) => known.has(source)));
    if (pictures.length > 0)
      units.push({
        ...file,
        images: pictures,
        key: keyWith(
          file,
          pictures.map((source) => [source, images.get(source)]),
        ),
      });
    const decided = sets.map((source) => [
      source,
      idx.get(source)?.split,
      crc32(idx.get(source)?.labels ?? ''),
    ]);
    if (sets.length > 0) units.push({ ...file, idx: sets, key: keyWith(file, decided) });
  }
  for (const set of parquet)
    units.push({ ...set.input, parquet: set, key: keyWith(set.input, [set.input.path, set.split]) });
  return units;
}

/** `admits` may pass over images before they are decoded. */
export async function* readUnits(
  catalogue: Catalogue,
  shape: ImageShape,
  { pending, firstIndexOf }: Pick<Work<ImageUnit>, 'pending' | 'firstIndexOf'>,
  { cluster }: ReaderOptions,
  admits: (label: string, split: Split) => boolean = () => true,
): AsyncGenerator<Chunk<ImageRow>> {
  const units = [...pending];
  /** Of the items that are being decoded, in order. */
  const places: (Position & Partial<Placed> & { share?: number })[] = [];
  async function* items(): AsyncGenerator<Item[]> {
    let [wanted, holder] = [new Set<string>(), undefined as ImageUnit | undefined];
    for await (const chunk of chunksOf(units.filter((unit) => 'images' in unit))) {
      yield chunk.flatMap(({ file: unit, index = 0, item }) => {
        if (unit !== holder) [wanted, holder] = [new Set(unit.images), unit];
        if (!wanted.delete(item.source) || index < firstIndexOf(unit)) return [];
        const { label, split } = catalogue.images.get(item.source) as Placed;
        if (!admits(label, split)) return [];
        places.push({ unit, index, share: unit.bytes / unit.images.length, label, split });
        return item;
      });
    }
    for (const unit of units.filter((each) => 'parquet' in each)) {
      const { file, split, labelColumn } = unit.parquet;
      let index = -1;
      for await (const rows of file.read(labelColumn)) {
        yield rows.flatMap(({ item, label }): Item | never[] => {
          if (++index < firstIndexOf(unit) || (label !== undefined && !admits(label, split))) return [];
          places.push({ unit, index, share: unit.bytes / file.rows, label, split });
          return label === undefined
            ? { source: item.source, reason: 'unlabelled', detail: 'it has no class' }
            : item;
        });
      }
    }
  }
  let bytes = 0;
  for await (const some of decodedItems(items(), shape, cluster)) {
    const entries = places
      .splice(0, some.length)
      .map(({ unit, index, share = 0, label = '', split = 'train' }, i): Entry<ImageRow> => {
        const picture = some[i];
        bytes += share;
        if ('reason' in picture) return { unit, index, skipped: picture };
        return { unit, index, split, row: { source: picture.source, label, value: picture.pixels } };
      });
    yield { entries, progress: { bytes } };
  }
  for (const unit of units.filter((each) => 'idx' in each)) {
    const wanted = new Set(unit.idx);
    let first = 0;
    for await (const stream of streamsOf([unit])) {
      const set = wanted.delete(stream.source) && catalogue.idx.get(stream.source);
      if (!set) continue;
      const isWanted = (record: number): boolean => admits(String(set.labels[record]), set.split);
      for await (const some of idxPictures(stream.source, stream.bytes, shape, isWanted)) {
        const entries = some.map(({ source, pixels, record }) => {
          const row = { source, label: String(set.labels[record]), value: pixels };
          return { unit, index: first + record, split: set.split, row };
        });
        yield { entries, progress: { bytes: bytes + stream.reached() } };
      }
      first += set.labels.length;
    }
    bytes += unit.bytes;
  }
}
