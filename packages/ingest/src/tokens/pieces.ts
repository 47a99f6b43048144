// Documents as pieces that can be encoded apart, so that one of any size streams.
import type { Message } from './chat/messages.js';

/** Separates the stories of TinyStories, and the documents of many other text files. */
export const END_OF_TEXT = '<|endoftext|>';
/** Follows each record, where no token marks documents. */
export const RECORD_END = '\n\n';
const PIECE_LENGTH = 2 ** 16;
const LONGEST_WORD = 32;
/** A shorter document is always one piece. */
export const LONG_DOCUMENT = PIECE_LENGTH / 2;

export interface Piece {
  readonly text: string;
  /** Otherwise it goes on from the piece before. */
  readonly opensDocument: boolean;
  /** The line or row of its document, in a file of records. */
  readonly record?: number;
  /** A conversation is always one piece. Its `text` then only tells it from others. */
  readonly messages?: readonly Message[];
}

/** Where to end a piece: before a lone space or after line breaks, which no tokenizer joins across. */
function cutOf(text: string): number {
  for (let at = PIECE_LENGTH; at > PIECE_LENGTH / 2; at--) {
    if (/^(\S \S|.\n\S)$/s.test(text.slice(at - 1, at + 2))) return text[at] === ' ' ? at : at + 1;
  }
  return /[\udc00-\udfff]/.test(text[PIECE_LENGTH]) ? PIECE_LENGTH - 1 : PIECE_LENGTH;
}

/** A place above 0 to cut a text at: `limit`, or the end of the word before the one that it would split. */
export function wordEndBefore(text: string, limit: number): number {
  for (let at = limit; at > Math.max(0, limit - LONGEST_WORD); at--)
    if (/^\S\s$/.test(text.slice(at - 1, at + 1))) return at;
  return /[\udc00-\udfff]/.test(text[limit]) ? limit + 1 : limit;
}

/** Cuts documents into pieces as their text arrives. */
export class Cutter {
  private held = '';
  private opensDocument = true;

  /**
   * With `marksDocuments`, a token will open each document, which loses its separator and the white space at its ends,
   * as in llama2.c. Otherwise no character is lost.
   */
  constructor(private readonly marksDocuments: boolean) {}

  /** More of a plain text, in which END_OF_TEXT ends a document. */
  *add(text: string): Generator<Piece> {
    const documents = (this.held + text).split(END_OF_TEXT);
    for (const [index, document] of documents.entries()) {
      const isEnded = index < documents.length - 1;
      yield* this.hold(document);
      if (isEnded && !this.marksDocuments) this.held += END_OF_TEXT;
      if (isEnded) yield* this.end();
    }
  }

  whole(text: string, record: number): Piece[] {
    const pieces = [...this.hold(this.marksDocuments ? text : text + RECORD_END), ...this.end()];
    return pieces.map(({ text, opensDocument }) => ({ text, opensDocument, record }));
  }

  *end(): Generator<Piece> {
    const length = (this.marksDocuments ? this.held.trimEnd() : this.held).length;
    if (length > 0) yield this.take(length);
    [this.held, this.opensDocument] = ['', true];
  }

  private *hold(text: string): Generator<Piece> {
    this.held = this.marksDocuments && this.opensDocument ? text.trimStart() : text;
    // Half a piece stays behind, which may hold the start of a separator.
    while (this.held.length > 1.5 * PIECE_LENGTH) yield this.take(cutOf(this.held));
  }

  private take(length: number): Piece {
    const piece = { text: this.held.slice(0, length), opensDocument: this.opensDocument };
    [this.held, this.opensDocument] = [this.held.slice(length), false];
    return piece;
  }
}
