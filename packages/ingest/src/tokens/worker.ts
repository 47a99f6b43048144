// What runs on the worker threads.
import { messageOf, sum } from '@millrace/core/lean';
import type { Ids } from './bins.js';
import type { Piece } from './pieces.js';
import { openTokenizer } from './tokenizers/open.js';
import type { StoredTokenizer, Tokenizer } from './tokenizers/tokenizer.js';

export interface EncodeTask {
  /** Its bytes are shared, not copied. */
  readonly stored: StoredTokenizer;
  readonly pieces: readonly Piece[];
}

export interface Encoded {
  readonly ids: Ids;
  /** How many of them each piece has. */
  readonly lengths: readonly number[];
}

/** A worker serves one conversion. */
let opened: Promise<Tokenizer> | undefined;

/** The ids, or why there are none. */
export async function encode({
  stored,
  pieces,
}: EncodeTask): Promise<Encoded | { piece: number; cause: string }> {
  const tokenizer = await (opened ??= openTokenizer(stored));
  function idsOf({ text, opensDocument }: Piece): number[] {
    if (tokenizer.start === undefined && tokenizer.format !== 'huggingface') return tokenizer.encode(text);
    if (opensDocument)
      return [...(tokenizer.start === undefined ? [] : [tokenizer.start]), ...tokenizer.encode(text)];
    // Some tokenizers put a space before any text. A lead-in, whose own ids are dropped, takes it instead.
    const lead = text.startsWith(' ') ? 'a' : 'a\n';
    return tokenizer.encode(lead + text).slice(tokenizer.encode(lead).length);
  }
  const encoded: number[][] = [];
  try {
    for (const piece of pieces) encoded.push(idsOf(piece));
    const lengths = encoded.map(({ length }) => length);
    const ids = new (tokenizer.size > 2 ** 16 ? Uint32Array : Uint16Array)(sum(lengths));
    for (let i = 0, at = 0; i < encoded.length; at += lengths[i++]) ids.set(encoded[i], at);
    return { ids, lengths };
  } catch (error) {
    return { piece: encoded.length, cause: messageOf(error) };
  }
}
