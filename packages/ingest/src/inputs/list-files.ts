// Turns files, folders and patterns into a list of files whose order does not depend on the file system.
import { readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, normalize, resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { UserError } from '@millrace/core';
import { codeOf } from '@millrace/core/internal';
import { glob, isDynamicPattern } from 'tinyglobby';
import { fingerprintOf } from '../fingerprint.js';
import { KeySet } from '../key-set.js';

export interface InputFile {
  /** As the user gave it. */
  readonly path: string;
  readonly absolute: string;
  readonly bytes: number;
  readonly modified: number;
  /** For an archive: read only this folder or file of it. */
  readonly within?: string;
}

export function archiveKind(path: string): 'zip' | 'tar' | undefined {
  if (/\.zip$/i.test(path)) return 'zip';
  return /\.(tar|tar\.gz|tgz)$/i.test(path) ? 'tar' : undefined;
}

/** What an operating system leaves beside people's files. */
export function isClutter(name: string): boolean {
  return /^(\.(?!\.?$)|__MACOSX$|Thumbs\.db$|desktop\.ini$)/.test(name);
}

function statOrNothing(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch (error) {
    if (codeOf(error) === 'EACCES') throw error;
    return undefined;
  }
}

/** Reads `games.tar.gz/val` as the folder `val` of that archive. */
function insideArchive(input: string): InputFile | undefined {
  let within = basename(input);
  for (let path = dirname(input); path !== dirname(path); path = dirname(path)) {
    const stats = archiveKind(path) && statOrNothing(path);
    if (stats?.isFile())
      return { path, absolute: resolve(path), bytes: stats.size, modified: stats.mtimeMs, within };
    within = `${basename(path)}/${within}`;
  }
  return undefined;
}

/** Each file is listed once, however many inputs name it. Nothing under `exclude` is listed. */
export async function listFiles(inputs: readonly string[], exclude?: string): Promise<InputFile[]> {
  const files: InputFile[] = [];
  const excluded = exclude && statOrNothing(exclude) ? realpathSync(exclude) : undefined;
  const listed = new KeySet();
  const walking = new Set<string>();
  let found = 0;

  function visit(path: string, absolute = resolve(path)): Promise<void> | undefined {
    const stats = statOrNothing(path);
    if (stats?.isDirectory()) return walk(path, absolute);
    // A broken link is listed too, so that it is reported.
    if (stats && !stats.isFile()) return undefined;
    if (listed.add(fingerprintOf(absolute)))
      files.push({ path, absolute, bytes: stats?.size ?? 0, modified: stats?.mtimeMs ?? 0 });
    return ++found % 4096 === 0 ? nextTurn() : undefined;
  }

  async function walk(path: string, absolute: string): Promise<void> {
    const real = realpathSync(path);
    if (real === excluded || walking.has(real)) return;
    walking.add(real);
    const [prefix, absolutePrefix] = [path, absolute].map((folder) => join(folder, '_').slice(0, -1));
    for (const name of readdirSync(path).sort())
      if (!isClutter(name)) await visit(prefix + name, absolutePrefix + name);
    walking.delete(real);
  }

  for (const input of inputs) {
    const before = found;
    const exists = statOrNothing(input) !== undefined;
    const part = exists ? undefined : insideArchive(input);
    if (part) {
      files.push(part);
    } else if (exists) {
      await visit(normalize(input));
      if (found === before) throw new UserError(`${input} holds no files to read.`);
    } else if (isDynamicPattern(input)) {
      const options = { absolute: isAbsolute(input), onlyFiles: false, expandDirectories: false };
      const ignore = exclude === undefined ? [] : [`${resolve(exclude)}/**`];
      for (const path of (await glob(input, { ...options, ignore })).sort()) await visit(normalize(path));
      if (found === before) throw new UserError(`The pattern ${input} matches no files.`);
    } else {
      throw new UserError(`${input}: there is no such file or folder.`);
    }
  }
  return files;
}
