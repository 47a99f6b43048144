// A file of text, in any format, as the pieces of its documents and the records that had to be skipped.
import { UserError } from '@millrace/core';
import { peek, textOf, unpacked } from '../inputs/content.js';
import { type InputFile, unpackedName } from '../inputs/list-files.js';
import type { InputStream } from '../inputs/streams.js';
import { Skip, type Skipped } from '../skip.js';
import { contentOf } from './chat/messages.js';
import { type Format, otherFormatOf } from './formats.js';
import { Cutter, type Piece } from './pieces.js';
import { recordsOf, type TextFile } from './records.js';

const MOST_BAD_FIRST_RECORDS = 1000;

export interface TextOptions {
  /** Whether the tokenizer has a token to open a document with. If not, plain text is left as it is. */
  readonly marksDocuments: boolean;
  /** The key or column of each record that holds its text. */
  readonly textKey: string;
}

export async function openText(
  { source, file, encoding, bytes }: InputStream<InputFile>,
  format: Format,
): Promise<TextFile> {
  if (format === 'parquet') {
    if (unpackedName(source) === file.path) return { source, format, bytes };
    throw new UserError(`${source}: Parquet cannot be read inside an archive. Unpack it first.`);
  }
  const { start, whole } = await peek(unpacked(source, bytes), 32);
  const other = otherFormatOf(source, start);
  if (other) throw new UserError(`${source} cannot be read as text: ${other}.`);
  return { source, format, encoding, bytes: whole };
}

/** Why the file is no part of a corpus, if its first whole record has no place for text. */
export async function lackOfText(file: TextFile, textKey: string): Promise<string | undefined> {
  // A .json file may be one object on many lines, none of which is a record.
  const mayBeOneObject = /\.json$/i.test(unpackedName(file.source));
  let damage: string | undefined;
  for await (const records of recordsOf(file, textKey))
    for (const { text } of records) {
      if (!(text instanceof Skip && ['corrupt', 'unrelated'].includes(text.reason))) return undefined;
      if (text.reason === 'unrelated' || mayBeOneObject) return text.message;
      damage ??= text.message;
    }
  return damage ?? 'it holds no records';
}

export async function* readText(
  file: TextFile,
  { marksDocuments, textKey }: TextOptions,
): AsyncGenerator<(Piece | Skipped)[], void> {
  const cutter = new Cutter(marksDocuments);
  if (file.format === 'text') {
    for await (const text of textOf(file, file.bytes)) yield [...cutter.add(text)];
    yield [...cutter.end()];
    return;
  }
  let holds: 'documents' | 'conversations' | undefined;
  for await (const records of recordsOf(file, textKey)) {
    yield records.flatMap(({ number, text }): (Piece | Skipped)[] => {
      if (!(text instanceof Skip)) {
        const kind = typeof text === 'string' ? 'documents' : 'conversations';
        if (kind !== (holds ??= kind))
          return [
            new Skip('unrelated', `it is not one of the file's ${holds}`).of(`${file.source}:${number}`),
          ];
        if (typeof text === 'string') return cutter.whole(text, number);
        return [{ text: contentOf(text), messages: text, opensDocument: true, record: number }];
      }
      if (!holds && number >= MOST_BAD_FIRST_RECORDS)
        throw new UserError(
          `${file.source} has no text in its first ${number} lines. In the last of them, ${text.message}.`,
        );
      return [text.of(`${file.source}:${number}`)];
    });
  }
}
