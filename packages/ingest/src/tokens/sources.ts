// Decides which inputs are tokens and which are text, and which of them their names hold out.
import { basename, normalize } from 'node:path';
import type { Manifest, Split } from '@millrace/core';
import { splitsByName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import { isDocumentation } from '../inputs/list-files.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { type IdType, typeInIndex } from './bin-layout.js';
import { type Format, formatOf, MAY_BE_METADATA, otherFormatOf } from './formats.js';
import { lackOfText, openText } from './text.js';

const VOCABULARY_FILE = 'meta.pkl';
/** A shell's `*` names these too. */
const ABOUT_THE_DATA = /^(readme|licen[cs]e)(\.\w+)?$/i;

export interface Source {
  readonly name: string;
  readonly format: Format;
  /** Among all the inputs' streams. */
  readonly place: number;
  split: Split;
  /** Its own name or its folder's says its split. */
  isSplitByName?: boolean;
  /** What Megatron's index says of its ids. */
  idType?: IdType;
}

/** With its input file, and its place among that file's streams. */
export type FoundSource = Source & { readonly file: SourceFile; readonly member: number };

/** Sets the splits of the sources that were not named after --val or --test. */
function assignSplits(sources: readonly Source[]): void {
  const free = sources.filter(({ split }) => split === 'train');
  splitsByName(free.map(({ name }) => name)).forEach((split, i) => {
    if (split) Object.assign(free[i], { split, isSplitByName: true });
  });
}

/** The file's format, or why it is left out. */
async function recognise(
  stream: InputStream<SourceFile>,
  isNamed: boolean,
  textKey: string,
): Promise<{ format: Format } | { detail: string }> {
  const { source } = stream;
  const format = formatOf(source);
  if (isNamed && !/\.(pkl|model|py)(\.gz|\.zstd?)?$/i.test(source)) return { format: format ?? 'text' };
  if (isDocumentation(source) && format !== 'bin') return { detail: 'it describes the data' };
  if (!format)
    return {
      detail:
        otherFormatOf(source) ??
        'its name does not end in .bin, .npy, .txt, .md, .jsonl, .json, .csv or .parquet',
    };
  const detail =
    MAY_BE_METADATA.includes(format) && (await lackOfText(await openText(stream, format), textKey));
  return detail ? { detail } : { format };
}

/** `onVocabulary` is called with each of nanoGPT's meta.pkl files that is among the inputs. */
export async function chooseSources(
  files: readonly SourceFile[],
  inputs: Manifest['inputs'],
  textKey: string,
  onVocabulary: (stream: InputStream<SourceFile>) => Promise<void>,
): Promise<{ used: FoundSource[]; skipped: Skipped[] }> {
  const named = new Set(
    Object.values(inputs)
      .flat()
      .map((path) => normalize(path)),
  );
  const used = new Map<number, FoundSource>();
  const skipped: Skipped[] = [];
  const [seen, indexed] = [new Map<string, SourceFile>(), new Map<string, IdType>()];
  let [index, member, last] = [-1, 0, undefined as SourceFile | undefined];
  for await (const stream of streamsOf(files)) {
    index++;
    const { source, file } = stream;
    [member, last] = [file === last ? member + 1 : 0, file];
    const identity = file.absolute + source.slice(file.path.length);
    const idType = source.endsWith('.idx') && typeInIndex(await startOfStream(stream));
    // An archive may have two members of one name.
    if ((seen.get(identity) ?? file) !== file)
      skipped.push({ source, reason: 'duplicate', detail: 'an earlier input names it' });
    else if (basename(source) === VOCABULARY_FILE) await onVocabulary(stream);
    else if (idType) indexed.set(source.replace(/idx$/, 'bin'), idType);
    else {
      const found = await recognise(stream, named.has(source), textKey);
      if ('format' in found)
        used.set(index, {
          name: source,
          format: found.format,
          split: file.split,
          place: index,
          file,
          member,
        });
      else skipped.push({ source, reason: 'ignored', detail: found.detail });
    }
    if (!seen.has(identity)) seen.set(identity, file);
  }

  function leaveOut(detail: string, isUnwanted: (source: Source) => boolean): void {
    for (const [at, source] of used)
      if (isUnwanted(source) && used.delete(at))
        skipped.push({ source: source.name, reason: 'ignored', detail });
  }
  const isAbout = ({ name }: Source): boolean => ABOUT_THE_DATA.test(basename(name));
  const withData = new Set([...used.values()].flatMap((source) => (isAbout(source) ? [] : source.split)));
  if (skipped.some(({ reason }) => reason === 'ignored')) withData.add('train');
  leaveOut('it describes the data', (source) => isAbout(source) && withData.has(source.split));
  const bins = [...used.values()].filter(({ format }) => format === 'bin');
  for (const bin of bins) bin.idType = indexed.get(bin.name);
  const withBins = new Set(bins.map(({ split }) => split));
  leaveOut(
    'there are token files, which may have been made from it',
    ({ name, format, split }) => format !== 'bin' && withBins.has(split) && !named.has(name),
  );
  // A refusal shows the first, which should be the file that was meant as data.
  const isDescription = ({ source }: Skipped): number => Number(isDocumentation(source));
  skipped.sort((a, b) => isDescription(a) - isDescription(b));
  assignSplits([...used.values()]);
  return { used: [...used.values()], skipped };
}

async function startOfStream({ bytes }: InputStream<SourceFile>): Promise<Buffer> {
  for await (const chunk of bytes) return Buffer.from(chunk);
  return Buffer.alloc(0);
}
