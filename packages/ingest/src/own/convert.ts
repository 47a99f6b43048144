// Raw files to the rows of a user's own kind, through the kind's parser.
import { basename, normalize, resolve } from 'node:path';
import { type Kind, type Manifest, type RawFile, UserError } from '@millrace/core';
import { decodeText, messageOf, storedRow } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { describeNamedSplits, heldOutByName } from '../conversion/named-splits.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Chunk, Entry, Reader, Survey, Work } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions } from '../conversion/request.js';
import {
  filesBySplit,
  listingOf,
  listSources,
  type SourceFile,
  type SplitFile,
} from '../conversion/sources.js';
import { textOf, unpacked, withNewlines } from '../inputs/content.js';
import { type Item, loadItem } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { isDocumentation, unpackedName } from '../inputs/list-files.js';
import { LineSplitter } from '../inputs/json-records.js';
import { streamsOf } from '../inputs/streams.js';
import { Skip, type Skipped } from '../skip.js';
import { type Notes, type OwnRow, ownStorage } from './storage.js';

interface Place {
  readonly unit: SplitFile;
  readonly index: number;
  readonly source: string;
}

/** Throws if any of the rows does not fit, so that a line or a file is used whole or not at all. */
function entriesOf<Value>(
  { columns }: Kind<Value>,
  parsed: unknown,
  { unit, index, source }: Place,
): Entry<OwnRow>[] {
  return ([parsed ?? []].flat() as object[]).map((value) => {
    const row = Object.assign(storedRow(columns, value), { source });
    return { unit, index, split: unit.split, row };
  });
}

function skipOf(error: unknown, { unit, index, source }: Place): Entry<OwnRow> {
  // A name that is not defined is a slip in the parser, whatever the data.
  if (error instanceof ReferenceError) throw error;
  const skip = error instanceof Skip ? error : new Skip('corrupt', messageOf(error).replace(/\.$/, ''));
  return { unit, index, skipped: skip.of(source) };
}

async function* readLines<Value>(
  kind: Kind<Value>,
  { pending, firstIndexOf }: Work<SplitFile>,
): AsyncGenerator<Chunk<OwnRow>> {
  let [index, unit] = [0, undefined as SplitFile | undefined];
  for await (const stream of streamsOf(pending)) {
    const { source: name, file } = stream;
    if (file !== unit) [index, unit] = [0, file];
    if (!file.sources.has(name)) continue;
    const [splitter, first, about] = [new LineSplitter(name), firstIndexOf(file), { name }];
    let number = 0;
    function chunkOf(lines: readonly string[]): Chunk<OwnRow> {
      const entries = lines.flatMap((line) => {
        const place = { unit: file, index: index++, source: `${name}:${++number}` };
        if (place.index < first || line.trim() === '') return [];
        try {
          return entriesOf(kind, kind.parseLine?.(line, about), place);
        } catch (error) {
          return skipOf(error, place);
        }
      });
      return { entries, progress: { bytes: stream.reached() } };
    }
    for await (const text of textOf(stream, unpacked(name, stream.bytes))) yield chunkOf(splitter.add(text));
    yield chunkOf(splitter.end());
  }
}

function rawFile(item: Item, encoding?: string): RawFile {
  // A copy, since the next item may be read into the same memory.
  const bytes = new Uint8Array(loadItem(item));
  let text: string | undefined;
  return {
    name: item.source,
    bytes,
    get text() {
      return (text ??= withNewlines(decodeText('it', bytes, encoding)));
    },
  };
}

async function* readFiles<Value>(
  kind: Kind<Value>,
  { pending, firstIndexOf }: Work<SplitFile>,
): AsyncGenerator<Chunk<OwnRow>> {
  let bytes = 0;
  for (const unit of pending) {
    for await (const chunk of chunksOf([unit], firstIndexOf)) {
      for (const { item, index = 0, reached } of chunk) {
        if (!unit.sources.has(item.source)) continue;
        const place = { unit, index, source: item.source };
        let entries: Entry<OwnRow>[];
        try {
          entries = entriesOf(kind, await kind.parse?.(rawFile(item, unit.encoding)), place);
        } catch (error) {
          entries = [skipOf(error, place)];
        }
        yield { entries, progress: { bytes: bytes + reached } };
      }
    }
    bytes += unit.bytes;
  }
}

async function survey<Value>(
  kind: Kind<Value>,
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
): Promise<Survey<OwnRow, Notes, SplitFile>> {
  const named = new Set(Object.values(inputs).flat().map(normalize));

  function whyLeftOut(source: string): string | undefined {
    if (named.has(source)) return undefined;
    const { files } = kind;
    const names = [source, basename(source)].flatMap((name) => [name, unpackedName(name)]);
    if (files && names.every((name) => name.search(files) < 0))
      return `its name does not match ${String(files)}`;
    return isDocumentation(source) ? 'it describes the data' : undefined;
  }

  const [found, skipped] = [[] as { source: string; file: SourceFile }[], [] as Skipped[]];
  const holders = new Map<string, SourceFile>();
  for await (const { source, file } of streamsOf(listed)) {
    // A held-out file may lie in a folder of training files.
    if ((holders.get(resolve(source)) ?? file) !== file) continue;
    holders.set(resolve(source), file);
    const detail = whyLeftOut(source);
    if (detail) skipped.push({ source, reason: 'ignored', detail });
    else found.push({ source, file });
  }
  const training = found.flatMap(({ source, file }) => (file.split === 'train' ? source : []));
  const heldOut = heldOutByName(training);
  const units = filesBySplit(found, heldOut);
  const hasVal = units.some(({ split }) => split === 'val');
  return {
    context: heldOut.size > 0 ? describeNamedSplits(heldOut) : undefined,
    units,
    hasVal,
    skipped,
    read: (work) => (kind.parse ? readFiles : readLines)(kind, work),
  };
}

function ownReader<Value>(kind: Kind<Value>): Reader<OwnRow, Notes> {
  return async (inputs, options) => {
    if (!kind.parse && !kind.parseLine)
      throw new UserError(`The kind "${kind.name}" needs a \`parseLine\` or a \`parse\` to read files.`);
    const listed = await listSources(inputs, options);
    const settings = { files: kind.files?.toString(), parser_version: kind.version };
    return { ...listingOf(inputs, listed), settings, survey: () => survey(kind, inputs, listed) };
  };
}

/** The rows that the kind's parser makes of the inputs, held-out ones first. Each has its file and line as `source`. */
export function readRows<Row>(
  kind: Kind<Row>,
  inputs: readonly string[],
  options: ReaderOptions = {},
): Observable<Row> {
  return rowsOf(ownStorage(kind), ownReader(kind), inputs, options);
}

/** Converts files into a shard set of a kind of your own. */
export function convertRows<Row>(kind: Kind<Row>, options: ConvertOptions): Observable<ConvertEvent> {
  const { version = kind.version } = options;
  return convert(ownStorage(kind), ownReader(kind), { ...options, version, hasUserCode: true });
}
