// Turns files, folders and patterns into a list of files whose order does not depend on the file system.
import { existsSync, opendirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, join, normalize, resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { UserError } from '@millrace/core';
import { glob, isDynamicPattern } from 'tinyglobby';
import { fingerprintOf } from '../fingerprint.js';
import { KeySet } from '../key-set.js';

export interface ReadOptions {
  /** Of all text inputs, by a name that `TextDecoder` knows. UTF-8 unless given. */
  readonly encoding?: string;
  /** Use what can be read of a damaged archive, which is otherwise an error. */
  readonly acceptDamaged?: boolean;
}

export interface FoundFile {
  /** As the user gave it. */
  readonly path: string;
  readonly absolute: string;
  /** For an archive: read only this folder or file of it. */
  readonly within?: string;
}

export interface InputFile extends FoundFile, ReadOptions {
  readonly bytes: number;
  /** The time of its last change of any kind, which a copy that keeps dates cannot set back. */
  readonly modified: number;
}

export function archiveKind(path: string): 'zip' | 'tar' | undefined {
  if (/\.zip$/i.test(path)) return 'zip';
  return /\.(tar|tar\.(gz|zstd?)|tgz|tzst)$/i.test(path) ? 'tar' : undefined;
}

export const isUnreadArchive = (path: string): boolean =>
  /\.(7z|rar|tbz2?|txz|tar\.(bz2|xz|lz4))$/i.test(path);

/** Without the ending of a compressed file. */
export const unpackedName = (name: string): string => name.replace(/\.(gz|zstd?)$/i, '');

/** What an operating system leaves beside people's files. */
export function isClutter(name: string): boolean {
  return /^(\.(?!\.?$)|__MACOSX$|Thumbs\.db$|desktop\.ini$)/.test(name);
}

/** What people put beside their data. It is read only where it is named itself. */
export const isDocumentation = (path: string): boolean =>
  /^(readme|licen[cs]e)(?![a-z])/i.test(basename(path));

/** What `join` would put before the name of a file in the folder. */
export function prefixOf(folder: string): string {
  return join(folder, '_').slice(0, -1);
}

function orNothing<T>(read: (path: string) => T, path: string): T | undefined {
  try {
    return read(path);
  } catch {
    return undefined;
  }
}

const statOrNothing = (path: string): Stats | undefined => orNothing<Stats>(statSync, path);

interface Entries {
  /** Sorted. */
  readonly names: string[];
  /** Those that are not plain files. */
  readonly others: ReadonlySet<string>;
}

/** One entry at a time, since `readdir` would hold a million of them several times over. */
function entriesOf(path: string): Entries {
  const [names, others] = [[] as string[], new Set<string>()];
  const folder = opendirSync(path, { bufferSize: 256 });
  try {
    for (let entry; (entry = folder.readSync());) {
      names.push(entry.name);
      if (!entry.isFile()) others.add(entry.name);
    }
  } finally {
    folder.closeSync();
  }
  return { names: names.sort(), others };
}

/** Files that follow each other in one folder. */
interface Siblings {
  readonly prefix: string;
  readonly absolutePrefix: string;
  readonly names: string[];
}

function* spelledOut(found: readonly (FoundFile | Siblings)[]): Generator<FoundFile> {
  for (const entry of found) {
    if (!('names' in entry)) yield entry;
    else
      for (const name of entry.names)
        yield { path: entry.prefix + name, absolute: entry.absolutePrefix + name };
  }
}

/** Reads `games.tar.gz/val` as the folder `val` of that archive. */
function insideArchive(input: string): FoundFile | undefined {
  let within = basename(input);
  for (let path = dirname(input); path !== dirname(path); path = dirname(path)) {
    if (archiveKind(path) && statOrNothing(path)?.isFile()) return { path, absolute: resolve(path), within };
    within = `${basename(path)}/${within}`;
  }
  return undefined;
}

/** The pattern's longest start that is a folder is taken as it is, whatever brackets its name has. */
async function matchesOf(pattern: string): Promise<string[]> {
  let folder = dirname(pattern);
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  const rest =
    pattern.startsWith(`${folder}/`) || folder === '/'
      ? pattern.slice(folder.length).replace(/^\/+/, '')
      : pattern;
  const matches = await glob(rest, { cwd: folder, onlyFiles: false, expandDirectories: false });
  const namesHidden = rest.split('/').some(isClutter);
  return matches
    .filter((match) => namesHidden || !match.split('/').some(isClutter))
    .sort()
    .map((match) => join(folder, match));
}

/**
 * Each file is listed once, however many inputs name it. What cannot be opened is listed too, so that it is
 * reported. `isExcluded` is given absolute paths. Only a file's name is held until its turn comes.
 */
export async function filesInTurn(
  inputs: readonly string[],
  isExcluded: (path: string) => boolean = () => false,
): Promise<Iterable<FoundFile>> {
  const files: (FoundFile | Siblings)[] = [];
  // One file or folder names nothing twice.
  const listed = inputs.length > 1 || !inputs.every((input) => existsSync(input)) ? new KeySet() : undefined;
  const walking = new Set<string>();
  let found = 0;

  function isWanted(path: string, absolute: string): boolean {
    // Different names that are not UTF-8 can decode to one string.
    const isNew =
      !listed || listed.add(fingerprintOf(absolute)) || (path.includes('\ufffd') && !existsSync(path));
    found++;
    return isNew && !isExcluded(absolute);
  }

  async function visit(path: string, absolute = resolve(path)): Promise<void> {
    const stats = statOrNothing(path);
    const entries = stats?.isDirectory() && orNothing(entriesOf, path);
    if (entries) await walk(path, absolute, entries);
    else if ((!stats || stats.isFile() || stats.isDirectory()) && isWanted(path, absolute))
      files.push({ path, absolute });
  }

  async function walk(path: string, absolute: string, { names, others }: Entries): Promise<void> {
    const real = realpathSync(path);
    if (walking.has(real)) return;
    walking.add(real);
    const [prefix, absolutePrefix] = [path, absolute].map(prefixOf);
    let siblings: Siblings | undefined;
    for (const name of names) {
      if (isClutter(name)) continue;
      if (others.has(name)) {
        siblings = undefined;
        await visit(prefix + name, absolutePrefix + name);
      } else if (isWanted(prefix + name, absolutePrefix + name)) {
        if (!siblings) files.push((siblings = { prefix, absolutePrefix, names: [] }));
        siblings.names.push(name);
      }
    }
    walking.delete(real);
    await nextTurn();
  }

  for (const input of inputs) {
    const before = found;
    const part = existsSync(input) ? undefined : insideArchive(input);
    if (part) {
      files.push(part);
    } else if (existsSync(input) || !isDynamicPattern(input)) {
      if (!statSync(input, { throwIfNoEntry: false }))
        throw new UserError(`${input}: there is no such file or folder.`);
      await visit(normalize(input));
      if (found === before)
        throw new UserError(
          `${input} ${statSync(input).isFIFO() ? 'is a pipe, and inputs are read more than once. Save it as a file' : 'holds no files to read'}.`,
        );
    } else {
      for (const path of await matchesOf(input)) await visit(path);
      if (found === before) throw new UserError(`The pattern ${input} matches no files.`);
    }
  }
  return spelledOut(files);
}

export function measured({ path, absolute, within }: FoundFile, options: ReadOptions): InputFile {
  const { size: bytes = 0, ctimeMs: modified = 0 } = statOrNothing(path) ?? {};
  const { encoding, acceptDamaged } = options;
  return { path, absolute, within, bytes, modified, encoding, acceptDamaged };
}

/** Each file carries the options to whatever reads it. */
export async function listFiles(inputs: readonly string[], options: ReadOptions = {}): Promise<InputFile[]> {
  return Array.from(await filesInTurn(inputs), (file) => measured(file, options));
}
