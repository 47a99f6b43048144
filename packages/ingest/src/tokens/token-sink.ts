// Takes each split's tokens in order, and writes them as shards with the record of where each file's begin.
import { type Split, UserError } from '@millrace/core';
import {
  asBuffer,
  COUNTS_ASSET,
  MAX_VOCABULARY,
  type Segment,
  SPLITS,
  TOKEN_COLUMN,
} from '@millrace/core/internal';
import { makeTable } from 'apache-arrow';
import type { ShardWriter } from '../conversion/shard-writer.js';
import type { Ids } from './bins.js';
import { ConversationIndex, type NewConversation } from './chat/conversation-index.js';
import type { Source } from './sources.js';
import { tokenizerAssets } from './tokenizers/find.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';

const [FILE_TOKENS, GROUP_TOKENS] = [2 ** 22, 2 ** 17];

class SplitBuffer {
  readonly segments: Segment[] = [];
  waiting = new Int32Array(GROUP_TOKENS);
  filled = 0;
  last: Source | undefined;

  /** Room for a whole file is made only once it is needed: the allocation sets off a garbage collection. */
  append(ids: Ids): void {
    if (this.filled + ids.length > this.waiting.length) {
      const earlier = this.waiting;
      (this.waiting = new Int32Array(FILE_TOKENS)).set(earlier);
    }
    this.waiting.set(ids, this.filled);
    this.filled += ids.length;
  }
}

export class TokenSink {
  written = 0;
  private readonly buffers = { train: new SplitBuffer(), val: new SplitBuffer(), test: new SplitBuffer() };
  private conversations: ConversationIndex | undefined;
  private binSplit: Split | undefined;
  private readonly counts: Float64Array;

  constructor(
    private readonly writer: ShardWriter,
    private readonly tokenizer?: Tokenizer,
  ) {
    this.counts = new Float64Array(tokenizer?.size ?? MAX_VOCABULARY);
  }

  /** The texts of one split run together. Each token file stands alone. */
  async add(
    ids: Ids,
    from: Source,
    split: Split,
    conversation?: Omit<NewConversation, 'tokens'>,
  ): Promise<void> {
    if (ids.length === 0) return;
    const { train, val, [split]: buffer } = this.buffers;
    const { segments, last } = buffer;
    if (!last || (from !== last && (from.format === 'bin' || last.format === 'bin'))) {
      const continues = split === 'val' && !last && train.last === from;
      segments.push({ source: from.name, split, tokens: 0, largest_id: 0, continues });
    }
    // The validation data goes on from the training data only if that has ended.
    if (split === 'train' && val.last) val.segments[0].continues = false;
    buffer.last = from;
    if (from.format === 'bin') await this.changeTo(split);
    const segment = segments[segments.length - 1];
    this.check(ids, segment, from);
    if (conversation)
      (this.conversations ??= new ConversationIndex()).add(from.name, split, {
        ...conversation,
        tokens: ids.length,
      });
    if (split === 'train') this.count(ids, conversation?.answers ?? [0, ids.length]);
    for (let at = 0; at < ids.length;) {
      const part = ids.subarray(at, at + FILE_TOKENS - buffer.filled);
      buffer.append(part);
      at += part.length;
      if (buffer.filled === FILE_TOKENS) await this.flush(split);
    }
    segment.tokens += ids.length;
    this.written += ids.length;
  }

  segmentsOf(split: Split): readonly Segment[] {
    return this.buffers[split].segments;
  }

  async finish(notes: readonly string[]): Promise<void> {
    const { writer, tokenizer, counts } = this;
    for (const split of SPLITS) await this.flush(split);
    writer.groupBySplit();
    const largest = this.segmentsOf('train').reduce((most, { largest_id }) => Math.max(most, largest_id), -1);
    await writer.asset(COUNTS_ASSET, asBuffer(counts.subarray(0, largest + 1)));
    for (const [name, bytes] of tokenizer ? tokenizerAssets(tokenizer) : []) await writer.asset(name, bytes);
    const conversations = await this.conversations?.write(writer);
    writer.about = {
      notes: conversations ? [...conversations.notes, ...notes] : notes,
      conversations: conversations?.about,
      segments: SPLITS.flatMap((split) => this.segmentsOf(split)),
      tokenizer: tokenizer && { format: tokenizer.format, size: tokenizer.size },
    };
  }

  /** Token files come a split at a time, so the memory that one split has filled serves the next. */
  private async changeTo(split: Split): Promise<void> {
    const before = this.binSplit;
    this.binSplit = split;
    if (!before || before === split) return;
    await this.flush(before);
    await this.flush(split);
    const [from, to] = [this.buffers[before], this.buffers[split]];
    [from.waiting, to.waiting] = [to.waiting, from.waiting];
  }

  private count(ids: Ids, scored: ArrayLike<number>): void {
    for (let at = 0; at < scored.length; at += 2)
      for (let i = scored[at], end = scored[at + 1]; i < end; i++) this.counts[ids[i]]++;
  }

  private check(ids: Ids, segment: Segment, { name }: Source): void {
    let largest = segment.largest_id;
    for (let i = 0; i < ids.length; i++) if (ids[i] > largest) largest = ids[i];
    segment.largest_id = largest;
    const limit = this.counts.length;
    if (largest < limit) return;
    throw new UserError(
      `${name} holds the id ${largest | 0}, outside ${this.tokenizer ? "the tokenizer's" : 'the largest'} vocabulary of ${limit}. ` +
        (this.tokenizer
          ? 'It was made with another tokenizer.'
          : 'It is damaged, or --dtype must say what its ids are.'),
    );
  }

  private async flush(split: Split): Promise<void> {
    const buffer = this.buffers[split];
    const tokens = buffer.waiting.subarray(0, buffer.filled);
    if (tokens.length === 0) return;
    const { batches } = makeTable({ [TOKEN_COLUMN]: tokens });
    await this.writer.write(split, { batches, content: [tokens], groupRows: GROUP_TOKENS });
    buffer.filled = 0;
  }
}
