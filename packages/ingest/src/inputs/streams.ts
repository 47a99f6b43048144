// Files and the members of archives as streams of bytes, for inputs that are too large to be items.
import { createReadStream } from 'node:fs';
import { UserError } from '@millrace/core';
import { cannotUse } from '../skip.js';
import { asSkip } from './item.js';
import { membersOf } from './items.js';
import { archiveKind, type InputFile } from './list-files.js';

export interface InputStream<File extends InputFile> {
  /** The file's path, followed by the member's name for an archive. */
  readonly source: string;
  readonly file: File;
  /** As they are stored, so perhaps gzipped. To be read before the next stream is asked for, or not at all. */
  readonly bytes: AsyncIterable<Uint8Array>;
  readonly encoding?: string;
  /** How many of all the files' bytes are behind us. In an archive it moves a member at a time. */
  reached(): number;
}

async function* naming<T>(source: string, open: () => AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* open();
  } catch (error) {
    throw error instanceof UserError ? error : new UserError(cannotUse(asSkip(error).of(source)));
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
      for await (const member of naming(file.path, () => membersOf(file))) {
        const { source } = member;
        yield {
          source,
          file,
          encoding,
          bytes: naming(source, () => member.stream()),
          reached: () => before + member.reached,
        };
      }
    } else {
      let opened: ReturnType<typeof createReadStream> | undefined;
      const bytes = naming<Uint8Array>(file.path, () => (opened = createReadStream(file.path)));
      yield { source: file.path, file, encoding, bytes, reached: () => before + (opened?.bytesRead ?? 0) };
    }
  }
}
