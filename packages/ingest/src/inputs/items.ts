// Files and archives as one stream of items, in chunks that are worth a trip to a worker.
import { posix } from 'node:path';
import { UserError } from '@millrace/core';
import { cannotUse, damageMessage, Skip, type Skipped } from '../skip.js';
import { asMemberSkip, asSkip, type Item } from './item.js';
import { archiveKind, type InputFile, isClutter, isUnreadArchive } from './list-files.js';

const CHUNK_ITEMS = 256;
const CHUNK_BYTES = 2 ** 21;

export interface Member {
  readonly name: string;
  /** How far into the archive reading has come, in bytes. */
  readonly reached: number;
  /** Why its content is out of reach. It counts as `damaged` unless the archive has it under another name. */
  readonly obstacle?: Skip;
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

const nestingOf = (name: string): Skip | undefined =>
  archiveKind(name) || isUnreadArchive(name)
    ? new Skip('damaged', 'it is an archive inside another')
    : undefined;

const outOfReach = (source: string, { message }: Skip): UserError =>
  new UserError(
    `${source} cannot be read: ${message}. Unpack the archive first, or add --accept-damaged to leave such files out.`,
  );

/**
 * The archive's members that the input names, without an operating system's clutter. Where the archive fails, this
 * and the members throw a `Skip` that says how far it was read.
 */
export async function* membersOf({
  path,
  within,
  bytes,
  acceptDamaged,
}: InputFile): AsyncGenerator<Member & { source: string }, void> {
  const { members } = await (archiveKind(path) === 'zip' ? import('./zip.js') : import('./tar.js'));
  let [isEmpty, passed, reached] = [true, 0, 0];
  function located(error: unknown): Skip {
    const skip = asMemberSkip(error);
    if (skip.reason !== 'damaged') return skip;
    const files = `${passed.toLocaleString('en')} ${passed === 1 ? 'file' : 'files'}`;
    if (asSkip(error).reason === 'truncated') return new Skip('damaged', `it breaks off after ${files}`);
    const share = Math.floor((100 * reached) / Math.max(1, bytes));
    return new Skip(
      'damaged',
      `${/tar header/.test(skip.message) ? 'a header in it cannot be read' : skip.message}. It was read for ${files}, about ${share}% of its bytes`,
    );
  }
  try {
    for await (const member of members(path)) {
      const name = posix.normalize(member.name);
      const isWanted = within === undefined || `${name}/`.startsWith(`${within}/`);
      reached = member.reached;
      if (isWanted && !name.split('/').some(isClutter)) {
        isEmpty = false;
        const [source, obstacle] = [`${path}/${name}`, member.obstacle ?? nestingOf(name)];
        if (obstacle?.reason === 'damaged' && !acceptDamaged) throw outOfReach(source, obstacle);
        yield {
          name,
          reached,
          source,
          obstacle,
          async item() {
            if (obstacle) return obstacle.of(source);
            try {
              return await member.item(source);
            } catch (error) {
              throw located(error);
            }
          },
          async *stream() {
            if (obstacle) throw outOfReach(source, obstacle);
            try {
              yield* member.stream();
            } catch (error) {
              // A zip has said what is wrong with this one member.
              throw error instanceof Skip && error.reason === 'damaged' ? error : located(error);
            }
          },
        };
      }
      passed++;
    }
  } catch (error) {
    throw error instanceof UserError ? error : located(error);
  }
  if (isEmpty && within !== undefined) throw new UserError(`${path} has nothing under ${within}.`);
  if (isEmpty) throw new Skip('empty', 'the archive holds no files');
}

/** For an input that must not be skipped. */
export function refusalOf(skipped: Skipped): UserError {
  return new UserError(skipped.reason === 'damaged' ? damageMessage(skipped) : cannotUse(skipped));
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
    if (!(error instanceof Skip)) throw error;
    const item = error.of(file.path);
    // The rest of the archive would be lost.
    if (item.reason !== 'empty' && !(item.reason === 'damaged' && file.acceptDamaged)) throw refusalOf(item);
    if (index >= from) yield { file, index, reached: file.bytes, item };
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
