// What runs on the worker threads.
import { messageOf, sum } from '@millrace/core/lean';
import { Skip, type Skipped } from '../skip.js';
import type { Ids } from './bins.js';
import { type ChatFormat, type EncodedConversation, openChatFormat } from './chat/chat-format.js';
import type { Message } from './chat/messages.js';
import type { Piece } from './pieces.js';
import { openTokenizer } from './tokenizers/open.js';
import type { StoredTokenizer, Tokenizer } from './tokenizers/tokenizer.js';

export interface EncodeTask {
  /** Its bytes are shared, not copied. */
  readonly stored: StoredTokenizer;
  readonly pieces: readonly Piece[];
}

/** A conversation's answers, or why it has no ids. */
type Outcome = Omit<EncodedConversation, 'ids'> | Omit<Skipped, 'source'>;

export interface Encoded {
  readonly ids: Ids;
  /** How many of them each piece has. */
  readonly lengths: readonly number[];
  /** By the piece's index. */
  readonly conversations: ReadonlyMap<number, Outcome>;
}

/** A worker serves one conversion. */
let opened: Promise<Tokenizer> | undefined;
let chat: ChatFormat | undefined;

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
    const lead = /^\s/.test(text) ? 'a' : 'a\n';
    return tokenizer.encode(lead + text).slice(tokenizer.encode(lead).length);
  }
  const encoded: number[][] = [];
  const conversations = new Map<number, Outcome>();
  function idsOfConversation(format: ChatFormat, messages: readonly Message[]): number[] {
    try {
      const { ids, ...outcome } = format.encode(messages);
      conversations.set(encoded.length, outcome);
      return ids;
    } catch (error) {
      if (!(error instanceof Skip)) throw error;
      conversations.set(encoded.length, { reason: error.reason, detail: error.message });
      return [];
    }
  }
  try {
    for (const piece of pieces)
      encoded.push(
        piece.messages
          ? idsOfConversation((chat ??= await openChatFormat(tokenizer)), piece.messages)
          : idsOf(piece),
      );
    const lengths = encoded.map(({ length }) => length);
    const ids = new (tokenizer.size > 2 ** 16 ? Uint32Array : Uint16Array)(sum(lengths));
    for (let i = 0, at = 0; i < encoded.length; at += lengths[i++]) ids.set(encoded[i], at);
    return { ids, lengths, conversations };
  } catch (error) {
    return { piece: encoded.length, cause: messageOf(error) };
  }
}
