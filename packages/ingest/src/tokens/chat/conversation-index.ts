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

export class ConversationIndex {
  private readonly numbers: Record<Split, number[]> = { train: [], val: [], test: [] };
  private readonly counts = { train: 0, val: 0, test: 0 };
  private readonly sources: string[] = [];
  private longest = 0;

  add(name: string, split: Split, conversation: Omit<Conversation, 'source'>): void {
    if (this.sources.at(-1) !== name) this.sources.push(name);
    for (const number of numbersOf({ ...conversation, source: this.sources.length - 1 }))
      this.numbers[split].push(number);
    this.counts[split]++;
    this.longest = Math.max(this.longest, windowOfConversation(conversation));
  }

  /** Returns what the manifest says of them, and a note. */
  async write(writer: ShardWriter): Promise<{ about: object; note: string }> {
    const { numbers, counts, sources, longest } = this;
    const splits = SPLITS.filter((split) => counts[split] > 0);
    for (const split of splits)
      await writer.asset(conversationsAsset(split), asBuffer(Float64Array.from(numbers[split])));
    const held = splits.map((split) => `${counts[split].toLocaleString('en-US')} ${split}`).join(', ');
    return {
      about: { sources, longest },
      note: `Conversations: ${held}. Only their answers are scored. The longest needs a window of ${longest} tokens.`,
    };
  }
}
