// Decides by their names which inputs are tokens and which are text, and which split each belongs to.
import { basename, normalize } from 'node:path';
import { type Split, UserError } from '@millrace/core';
import { splitsByName } from '../conversion/named-splits.js';
import { DEFAULT_VAL_SHARE, type ConvertOptions } from '../conversion/request.js';
import type { SourceFile } from '../conversion/sources.js';
import { isDocumentation } from '../inputs/list-files.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';

const VOCABULARY_FILE = 'meta.pkl';

export interface Source {
  readonly name: string;
  readonly format: 'bin' | 'text' | 'jsonl';
  split: Split;
}

export interface ChosenSources {
  /** By their place among all the inputs' streams. */
  readonly used: ReadonlyMap<number, Source>;
  readonly skipped: readonly Skipped[];
  /** The share that is cut from the end of the training data, for validation. */
  readonly valShare: number;
}

function formatOf(name: string, isNamed: boolean): Source['format'] | undefined {
  const base = basename(name).toLowerCase().replace(/\.gz$/, '');
  if (/\.(bin|u16)$/.test(base)) return 'bin';
  if (/\.(jsonl|ndjson)$/.test(base) || (isNamed && base.endsWith('.json'))) return 'jsonl';
  if (/\.(pkl|model|py)$/.test(base)) return undefined;
  return isNamed || (/\.(txt|text|md|raw)$/.test(base) && !isDocumentation(base)) ? 'text' : undefined;
}

/** Sets the splits of the sources that were not named after --val or --test, and returns the share to cut. */
function assignSplits(sources: readonly Source[], { valShare, val = [] }: ConvertOptions): number {
  const free = sources.filter(({ split }) => split === 'train');
  const said = splitsByName(free.map(({ name }) => name));
  free.forEach((source, i) => (source.split = said[i] ?? 'train'));
  const validating = sources.find(({ split }) => split === 'val');
  if (validating && valShare)
    throw new UserError(`${validating.name} is validation data by its name, so leave out --val-share.`);
  if (validating || val.length > 0) return 0;
  if (valShare !== undefined) return valShare;
  const training = free.filter(({ split }) => split === 'train');
  const [first] = free.filter((_, i) => !said[i]).sort((a, b) => (a.name < b.name ? -1 : 1));
  if (training.length < 2 || !first) return DEFAULT_VAL_SHARE;
  first.split = 'val';
  return 0;
}

/** `onVocabulary` is called with each of nanoGPT's meta.pkl files that is among the inputs. */
export async function chooseSources(
  files: readonly SourceFile[],
  options: ConvertOptions,
  onVocabulary: (stream: InputStream<SourceFile>) => Promise<void>,
): Promise<ChosenSources> {
  const named = new Set(
    [options.inputs, options.val ?? [], options.test ?? []].flat().map((path) => normalize(path)),
  );
  const used = new Map<number, Source>();
  const skipped: Skipped[] = [];
  const seen = new Set<string>();
  let index = -1;
  for await (const stream of streamsOf(files)) {
    index++;
    const { source, file } = stream;
    const [format, identity] = [
      formatOf(source, named.has(source)),
      file.absolute + source.slice(file.path.length),
    ];
    if (seen.has(identity)) skipped.push({ source, reason: 'duplicate', detail: 'it is held out' });
    else if (basename(source) === VOCABULARY_FILE) await onVocabulary(stream);
    else if (format) used.set(index, { name: source, format, split: file.split });
    else
      skipped.push({
        source,
        reason: 'ignored',
        detail: 'its name does not end in .bin, .txt, .md or .jsonl',
      });
    seen.add(identity);
  }
  const withBins = new Set(
    [...used.values()].flatMap(({ format, split }) => (format === 'bin' ? split : [])),
  );
  for (const [at, { name, format, split }] of used) {
    if (format === 'bin' || !withBins.has(split) || named.has(name)) continue;
    used.delete(at);
    skipped.push({
      source: name,
      reason: 'ignored',
      detail: 'there are token files, which may have been made from it',
    });
  }
  return { used, skipped, valShare: assignSplits([...used.values()], options) };
}
