// Gives each piece of text its document's key and its ids, on worker threads.
import { fromPull, toPull, UserError } from '@millrace/core';
import type { Chunk, Entry, RowEntry, Work } from '../conversion/reader.js';
import type { ReaderOptions } from '../conversion/request.js';
import type { Skipped } from '../skip.js';
import { onWorkers } from '../worker-pool.js';
import type { IdType } from './bin-layout.js';
import type { Ids } from './bins.js';
import { NEEDS_END_TOKEN } from './chat/chat-format.js';
import type { Message } from './chat/messages.js';
import type { Piece } from './pieces.js';
import type { Source } from './sources.js';
import { DocumentHasher, type Placement } from './text-splits.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';
import type { Encoded, EncodeTask } from './worker.js';

/** A piece of a document, or some ids of a token file, which is then the document. */
export interface TokenRow {
  readonly name: string;
  readonly record?: number;
  /** Counts the reader's documents, so that one whose first piece a stage has dropped still starts anew. */
  readonly document?: number;
  opensDocument: boolean;
  readonly text?: string;
  readonly messages?: readonly Message[];
  /** A conversation's scored ids: from, to, from, to and so on. */
  answers?: number[];
  /** Its template left out part of an answer. */
  isShortened?: boolean;
  /** Until the characters are learnt, a text's are its code points. */
  ids?: Ids;
  /** Of its document up to its own end. */
  key?: bigint;
  /** The type of its ids, if that had to be inferred. */
  readonly inferred?: IdType;
  /** Where it goes, if that was decided before it was encoded. */
  readonly placement?: Placement;
}

export interface TokenContext extends Pick<ReaderOptions, 'threads' | 'cluster'> {
  /** `undefined` to learn one from the text: its characters, or with `bpe` a BPE. */
  readonly tokenizer?: Tokenizer;
  readonly bpe?: { readonly size?: number };
  /** By name, in the order of the inputs. */
  readonly sources: ReadonlyMap<string, Source>;
}

export type Chunks = AsyncIterable<Chunk<TokenRow>> | Iterable<Chunk<TokenRow>>;

/** Whether a token opens each document. */
export const marksDocuments = ({ tokenizer, bpe }: TokenContext): boolean =>
  bpe !== undefined || tokenizer?.start !== undefined;

export const sourceOf = ({ name, record }: Pick<TokenRow, 'name' | 'record'>): string =>
  record === undefined ? name : `${name}:${record}`;

function codePointsOf(text: string): Ids {
  if (/[\ud800-\udfff]/.test(text))
    return Uint32Array.from([...text], (character) => character.codePointAt(0) ?? 0);
  const points = new Uint16Array(text.length);
  Buffer.from(points.buffer).write(text, 'utf16le');
  return points;
}

export async function* keyed(
  chunks: Chunks,
  seed: number,
  { firstIndexOf }: Work,
): AsyncGenerator<Chunk<TokenRow>> {
  let [last, hasher] = [undefined as TokenRow | undefined, new DocumentHasher(seed)];
  function isWanted(entry: Entry<TokenRow>): boolean {
    if ('row' in entry) {
      const { row } = entry;
      if ((row.text ?? row.ids)?.length === 0) return false;
      row.opensDocument ||= row.document !== last?.document || row.name !== last?.name;
      last = row;
      if (row.text !== undefined)
        row.key = (row.opensDocument ? (hasher = new DocumentHasher(seed)) : hasher).add(row.text);
    }
    // What is done is hashed all the same, as its document may go on.
    return !entry.unit || (entry.index ?? 0) >= firstIndexOf(entry.unit);
  }
  for await (const chunk of chunks) yield { ...chunk, entries: chunk.entries.filter(isWanted) };
}

export function encodeRows(
  chunks: Chunks,
  { tokenizer, threads, cluster }: TokenContext,
  seed: number,
  work: Work,
): AsyncIterable<Chunk<TokenRow>> {
  const shared = new Uint8Array(new SharedArrayBuffer(tokenizer?.bytes.length ?? 0));
  shared.set(tokenizer?.bytes ?? []);
  const encoding = onWorkers<Chunk<TokenRow>, Chunk<TokenRow>>(
    'tokens/worker.js',
    async (chunk, run) => {
      const rows = chunk.entries.flatMap((entry) => {
        const { row } = entry as Partial<RowEntry<TokenRow>>;
        return row?.text === undefined ? [] : (row as TokenRow & Piece);
      });
      const conversation = !tokenizer && rows.find(({ messages }) => messages);
      if (conversation) throw new UserError(`${conversation.name} cannot be encoded: ${NEEDS_END_TOKEN}.`);
      if (!tokenizer) for (const row of rows) row.ids = codePointsOf(row.text);
      if (!tokenizer || rows.length === 0) return chunk;
      const pieces = rows.map(({ text, messages, opensDocument }) => ({ text, messages, opensDocument }));
      const { format, companions } = tokenizer;
      const task: EncodeTask = { stored: { format, bytes: shared, companions }, pieces };
      const encoded = await run<Encoded | { piece: number; cause: string }>('encode', task);
      if ('cause' in encoded)
        throw new UserError(`${rows[encoded.piece].name} cannot be encoded: ${encoded.cause}.`);
      let at = 0;
      rows.forEach((row, i) => (row.ids = encoded.ids.subarray(at, (at += encoded.lengths[i]))));
      const refused = new Map<TokenRow, Skipped>();
      for (const [i, result] of encoded.conversations) {
        if ('answers' in result) Object.assign(rows[i], result);
        else refused.set(rows[i], { source: sourceOf(rows[i]), ...result });
      }
      const entries = chunk.entries.map((entry) => {
        const skipped = 'row' in entry && refused.get(entry.row);
        return skipped ? { unit: entry.unit, index: entry.index, skipped } : entry;
      });
      return { ...chunk, entries };
    },
    threads,
    { cluster },
  );
  return toPull(fromPull(() => keyed(chunks, seed, work)).pipe(encoding), work.signal);
}
