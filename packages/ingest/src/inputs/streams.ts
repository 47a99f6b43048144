// Files and the members of archives as streams of bytes, for inputs that are too large to be items.
import { createReadStream } from 'node:fs';
import { UserError } from '@millrace/core';
import { Skip, type Skipped } from '../skip.js';
import { asSkip } from './item.js';
import { type Member, membersOf, refusalOf } from './items.js';
import { archiveKind, type InputFile } from './list-files.js';

export interface InputStream<File extends InputFile> {
  /** The file's path, followed by the member's name for an archive. */
  readonly source: string;
  readonly file: File;
  /** As they are stored, so perhaps compressed. To be read before the next stream is asked for, or not at all. */
  readonly bytes: AsyncIterable<Uint8Array>;
  readonly encoding?: string;
  /** How many of all the files' bytes are behind us. In an archive it moves a member at a time. */
  reached(): number;
}

async function* naming<T>(source: string, open: () => AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* open();
  } catch (error) {
    throw error instanceof UserError ? error : refusalOf(asSkip(error).of(source));
  }
}

const isDamage = (error: unknown): error is Skip => error instanceof Skip && error.reason === 'damaged';

export interface Damage {
  /** For each member that can be reached, in order. */
  readonly isWhole: readonly boolean[];
  readonly skipped: readonly Skipped[];
}

/** Reads an archive through, if its damage is accepted: a reader of streams could not take back half a member. */
export async function acceptedDamage(file: InputFile): Promise<Damage | undefined> {
  if (!file.acceptDamaged || !archiveKind(file.path)) return undefined;
  const [isWhole, skipped]: [boolean[], Skipped[]] = [[], []];
  try {
    for await (const member of membersOf(file)) {
      if (member.obstacle) {
        skipped.push(member.obstacle.of(member.source));
        isWhole.push(false);
        continue;
      }
      try {
        for await (const chunk of member.stream()) void chunk;
        isWhole.push(true);
      } catch (error) {
        // A zip's members stand alone, but nothing follows a broken one in a tar.
        if (archiveKind(file.path) === 'tar') throw error;
        if (isDamage(error)) skipped.push(error.of(member.source));
        isWhole.push(!isDamage(error));
      }
    }
  } catch (error) {
    if (!isDamage(error)) return undefined;
    skipped.push(error.of(file.path));
  }
  return { isWhole, skipped };
}

/**
 * A member's checksum comes after its bytes, so a reader meets the damage first and takes it for bad content. This
 * throws the true cause, if a member that the reader's `message` names is damaged.
 */
export async function blameDamage(files: readonly InputFile[], message: string): Promise<void> {
  const archives = files.filter(({ path }) => archiveKind(path) && message.includes(`${path}/`));
  for await (const { source, bytes } of streamsOf(archives))
    if (message.includes(source)) for await (const chunk of bytes) void chunk;
}

async function* wholeMembersOf(file: InputFile): AsyncGenerator<Member & { source: string }, void> {
  const isWhole = (await acceptedDamage(file))?.isWhole;
  if (!isWhole) return yield* membersOf(file);
  if (isWhole.length === 0) return;
  let index = 0;
  for await (const member of membersOf(file)) {
    if (isWhole[index]) yield member;
    if (++index === isWhole.length) return;
  }
}

/** What cannot be read or unpacked is a `UserError`, as part of it may have been used already. */
export async function* streamsOf<File extends InputFile>(
  files: Iterable<File>,
): AsyncGenerator<InputStream<File>> {
  let done = 0;
  for (const file of files) {
    const [before, { encoding }] = [done, file];
    done += file.bytes;
    if (archiveKind(file.path)) {
      for await (const member of naming(file.path, () => wholeMembersOf(file))) {
        const { source } = member;
        const bytes = naming(source, () => member.stream());
        yield { source, file, encoding, bytes, reached: () => before + member.reached };
      }
    } else {
      let opened: ReturnType<typeof createReadStream> | undefined;
      const bytes = naming<Uint8Array>(file.path, () => (opened = createReadStream(file.path)));
      yield { source: file.path, file, encoding, bytes, reached: () => before + (opened?.bytesRead ?? 0) };
    }
  }
}
