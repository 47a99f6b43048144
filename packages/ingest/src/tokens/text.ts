// Text and JSON Lines as pieces that can be encoded apart, so that a file of any size streams.
import { UserError } from '@millrace/core';
import { isTree, parseJson } from '@millrace/core/internal';
import { textOf } from '../inputs/content.js';
import { Skip, type Skipped } from '../skip.js';

/** Separates the stories of TinyStories, and the documents of many other text files. */
const END_OF_TEXT = '<|endoftext|>';
const PIECE_LENGTH = 2 ** 16;
const MAX_LINE_LENGTH = 2 ** 26;
const MOST_BAD_FIRST_LINES = 1000;

export interface Piece {
  readonly text: string;
  /** Otherwise it goes on from the piece before. */
  readonly opensDocument: boolean;
}

async function* decoded(source: string, bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  for await (const text of textOf({ source }, bytes)) {
    if (text.includes('\0'))
      throw new UserError(`${source} is not UTF-8 text: it holds a NUL byte. Save it as UTF-8.`);
    yield text;
  }
}

/** Where to end a piece: before a lone space or after line breaks, which no tokenizer joins across. */
function cutOf(text: string): number {
  for (let at = PIECE_LENGTH; at > PIECE_LENGTH / 2; at--) {
    if (/^(\S \S|.\n\S)$/s.test(text.slice(at - 1, at + 2))) return text[at] === ' ' ? at : at + 1;
  }
  return /[\udc00-\udfff]/.test(text[PIECE_LENGTH]) ? PIECE_LENGTH - 1 : PIECE_LENGTH;
}

/** Cuts documents into pieces as their text arrives. */
class Cutter {
  private held = '';
  private opensDocument = true;

  /** With `trims`, a document loses the white space at its ends, as in llama2.c. */
  constructor(private readonly trims: boolean) {}

  *add(text: string, separator?: string): Generator<Piece> {
    const documents = separator ? (this.held + text).split(separator) : [this.held + text];
    for (const [index, document] of documents.entries()) {
      if (index > 0) yield* this.end();
      this.held = this.trims && this.opensDocument ? document.trimStart() : document;
      // Half a piece stays behind, which may hold the start of a separator.
      while (this.held.length > 1.5 * PIECE_LENGTH) yield this.take(cutOf(this.held));
    }
  }

  *end(): Generator<Piece> {
    const length = (this.trims ? this.held.trimEnd() : this.held).length;
    if (length > 0) yield this.take(length);
    [this.held, this.opensDocument] = ['', true];
  }

  private take(length: number): Piece {
    const piece = { text: this.held.slice(0, length), opensDocument: this.opensDocument };
    [this.held, this.opensDocument] = [this.held.slice(length), false];
    return piece;
  }
}

export interface TextOptions {
  /** Whether the tokenizer has a token to open a document with. If not, plain text is left as it is. */
  readonly marksDocuments: boolean;
  /** The key of each JSON line that holds its text. */
  readonly textKey: string;
}

export async function* readPlainText(
  source: string,
  bytes: AsyncIterable<Uint8Array>,
  { marksDocuments }: TextOptions,
): AsyncGenerator<Piece[]> {
  const cutter = new Cutter(marksDocuments);
  for await (const text of decoded(source, bytes))
    yield [...cutter.add(text, marksDocuments ? END_OF_TEXT : undefined)];
  yield [...cutter.end()];
}

function textInLine(line: string, key: string): string | Skip {
  const json = parseJson(line);
  const text = isTree(json) ? json[key] : json;
  if (typeof text === 'string')
    return text.trim() ? text.replace(/\r\n?/g, '\n') : new Skip('empty', 'its text is empty');
  if (!isTree(json)) return new Skip('corrupt', 'it is not a JSON object, and each line must be one');
  const keys = Object.keys(json).slice(0, 8).join(', ');
  return new Skip(
    'unrelated',
    `it has no text under "${key}". Name one of its keys (${keys}) with --text-key`,
  );
}

export async function* readJsonLines(
  source: string,
  bytes: AsyncIterable<Uint8Array>,
  { marksDocuments, textKey }: TextOptions,
): AsyncGenerator<(Piece | Skipped)[]> {
  const cutter = new Cutter(marksDocuments);
  let [unfinished, number, hasText] = ['', 0, false];
  function read(line: string): (Piece | Skipped)[] {
    number++;
    if (line.trim() === '') return [];
    const text = textInLine(line, textKey);
    hasText ||= typeof text === 'string';
    if (!hasText && number >= MOST_BAD_FIRST_LINES)
      throw new UserError(
        `${source} has no text in its first ${number} lines. In the last of them, ${(text as Skip).message}.`,
      );
    if (text instanceof Skip) return [text.of(`${source}:${number}`)];
    return [...cutter.add(marksDocuments ? text : `${text}\n\n`), ...cutter.end()];
  }
  for await (const text of decoded(source, bytes)) {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    yield lines.flatMap(read);
    if (unfinished.length > MAX_LINE_LENGTH)
      throw new UserError(
        `${source}:${number + 1} is longer than the limit of 64 million characters for a JSON line.`,
      );
  }
  yield read(unfinished);
}
