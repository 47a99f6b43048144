// Notes where each conversation lies among a split's tokens, for the assets that say so.
import type { Split } from '@millrace/core';
import {
  asBuffer,
  type Conversation,
  conversationsAsset,
  numbersOf,
  SPLITS,
  windowOfConversation,
} from '@millrace/core/internal';
import type { ShardWriter } from '../../conversion/shard-writer.js';
import { DocumentHasher } from '../text-splits.js';

/** Runs store these, so the hash must never change. */
export const conversationKey = (content: string): number =>
  Number((new DocumentHasher(0).add(content) ?? 0n) >> 11n);

export type NewConversation = Omit<Conversation, 'source'> & { readonly isShortened?: boolean };

export class ConversationIndex {
  private readonly numbers: Record<Split, number[]> = { train: [], val: [], test: [] };
  private readonly counts = { train: 0, val: 0, test: 0 };
  private readonly sources: string[] = [];
  private longest = 0;
  private shortened: { count: number; first: string } | undefined;

  add(name: string, split: Split, conversation: NewConversation): void {
    if (this.sources.at(-1) !== name) this.sources.push(name);
    for (const number of numbersOf({ ...conversation, source: this.sources.length - 1 }))
      this.numbers[split].push(number);
    this.counts[split]++;
    if (conversation.isShortened)
      (this.shortened ??= { count: 0, first: conversation.record ? `${name}:${conversation.record}` : name })
        .count++;
    this.longest = Math.max(this.longest, windowOfConversation(conversation));
  }

  /** Returns what the manifest says of them, and notes. */
  async write(writer: ShardWriter): Promise<{ about: object; notes: string[] }> {
    const { numbers, counts, sources, longest, shortened } = this;
    const splits = SPLITS.filter((split) => counts[split] > 0);
    for (const split of splits)
      await writer.asset(conversationsAsset(split), asBuffer(Float64Array.from(numbers[split])));
    const held = splits.map((split) => `${counts[split].toLocaleString('en-US')} ${split}`).join(', ');
    const notes = [
      `Conversations: ${held}. Only their answers are scored. The longest needs a window of ${longest} tokens.`,
    ];
    if (shortened)
      notes.push(
        `The chat template leaves out part of an answer, such as its thinking, in ${shortened.count.toLocaleString('en-US')} of them. The first is ${shortened.first}.`,
      );
    return { about: { sources, longest }, notes };
  }
}
