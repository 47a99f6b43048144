// Files and archives as one stream of items, in chunks that are worth a trip to a worker.
import { posix } from 'node:path';
import { UserError } from '@millrace/core';
import { Skip } from '../skip.js';
import { asSkip, type Item } from './item.js';
import { archiveKind, type InputFile, isClutter } from './list-files.js';

const CHUNK_ITEMS = 256;
const CHUNK_BYTES = 2 ** 21;

export interface Member {
  readonly name: string;
  /** How far into the archive reading has come, in bytes. */
  readonly reached: number;
  /** To be called before the next member is asked for, or not at all. */
  item(source: string): Item | Promise<Item>;
  /** In place of `item`, for a member of any size. To be read before the next member is asked for. */
  stream(): AsyncIterable<Uint8Array>;
}

/** Where an item came from. */
export interface Origin<File extends InputFile> {
  readonly file: File;
  /** Which of the archive's items it is; `undefined` for a plain file. */
  readonly index?: number;
  /** How many of the file's bytes are behind us. */
  readonly reached: number;
}

export interface Located<File extends InputFile> extends Origin<File> {
  readonly item: Item;
}

/** The archive's members that the input names, without an operating system's clutter. */
export async function* membersOf({ path, within }: InputFile): AsyncGenerator<Member & { source: string }> {
  let isEmpty = true;
  const { members } = await (archiveKind(path) === 'zip' ? import('./zip.js') : import('./tar.js'));
  for await (const member of members(path)) {
    const name = posix.normalize(member.name);
    const isWanted = within === undefined || `${name}/`.startsWith(`${within}/`);
    if (!isWanted || name.split('/').some(isClutter)) continue;
    isEmpty = false;
    yield { ...member, source: `${path}/${name}` };
  }
  if (isEmpty && within !== undefined) throw new UserError(`${path} has nothing under ${within}.`);
  if (isEmpty) throw new Skip('empty', 'the archive holds no files');
}

async function* archiveItems<File extends InputFile>(
  file: File,
  from: number,
): AsyncGenerator<Located<File>> {
  let index = 0;
  try {
    for await (const member of membersOf(file)) {
      if (index >= from)
        yield { file, index, reached: member.reached, item: await member.item(member.source) };
      index++;
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (index >= from) yield { file, index, reached: file.bytes, item: asSkip(error).of(file.path) };
  }
}

/** `done` says how many of an archive's items to pass over. */
export async function* chunksOf<File extends InputFile>(
  files: Iterable<File>,
  done: (file: File) => number = () => 0,
): AsyncGenerator<Located<File>[]> {
  let chunk: Located<File>[] = [];
  let bytes = 0;
  const fills = (located: Located<File>): boolean => {
    bytes += 'content' in located.item ? located.item.content.length : 0;
    return chunk.push(located) >= CHUNK_ITEMS || bytes >= CHUNK_BYTES;
  };
  const take = (): Located<File>[] => {
    const full = chunk;
    [chunk, bytes] = [[], 0];
    return full;
  };
  for (const file of files) {
    if (archiveKind(file.path)) {
      for await (const located of archiveItems(file, done(file))) if (fills(located)) yield take();
    } else if (fills({ file, reached: file.bytes, item: { source: file.path, path: file.path } })) {
      yield take();
    }
  }
  if (chunk.length > 0) yield take();
}
