// Windows of whole conversations. Those that lie near each other in the shards are packed longest first, each into the
// first window that has room, and what room is left is padding.
import { type Dataset, IGNORED_LABEL, type ShardSet, type Split, type TokenBatch } from '@millrace/core';
import {
  bisect,
  Conversations,
  type PlacedConversation,
  sum,
  tokensAbout,
  windowOfConversation,
} from '@millrace/core/internal';
import { keptBetween, leftOutOf } from '../trained/left-out.js';
import { BLOCK_TOKENS, readerOf, type TokenWindows, windowDataset } from './token-windows.js';

/** A block's last window may be nearly empty, so a block has at least this many. */
const LEAST_WINDOWS = 64;

/** A conversation that is left out, with the window that it needs. */
export interface TooLong {
  readonly source: string;
  readonly window: number;
}

export type ConversationWindows = TokenWindows & { readonly tooLong: readonly TooLong[] };

/** Each window's conversations. None is longer than `length`. */
function packed(conversations: readonly PlacedConversation[], length: number): PlacedConversation[][] {
  const waiting = conversations.toSorted((a, b) => windowOfConversation(a) - windowOfConversation(b));
  const sizes = waiting.map(windowOfConversation);
  const windows: PlacedConversation[][] = [];
  while (waiting.length > 0) {
    const window: PlacedConversation[] = [];
    for (let room = length; sizes[0] <= room;) {
      const longest = bisect(sizes.length, (i) => sizes[i] <= room) - 1;
      room -= sizes.splice(longest, 1)[0];
      window.push(waiting.splice(longest, 1)[0]);
    }
    windows.push(window);
  }
  return windows;
}

/** A window is stored as its inputs, targets and positions. */
const partsOf = (window: Int32Array): Record<'inputs' | 'targets' | 'positions', Int32Array> => {
  const [inputs, targets, positions] = [0, 1, 2].map((i) =>
    window.subarray((i * window.length) / 3, ((i + 1) * window.length) / 3),
  );
  return { inputs, targets, positions };
};

/** Each token of the padding is left a document of its own, which costs attention little. */
function fill(
  window: Int32Array,
  conversations: readonly PlacedConversation[],
  tokensFrom: (start: number) => Int32Array,
): void {
  const { inputs, targets, positions } = partsOf(window);
  targets.fill(IGNORED_LABEL);
  let at = 0;
  for (const conversation of conversations) {
    const [{ start, answers }, size] = [conversation, windowOfConversation(conversation)];
    const tokens = tokensFrom(start);
    inputs.set(tokens.subarray(0, size), at);
    for (let i = 0; i < answers.length; i += 2)
      targets.set(tokens.subarray(answers[i], answers[i + 1]), at + answers[i] - 1);
    for (let i = 0; i < size; i++) positions[at++] = i;
  }
}

export async function conversationWindows(
  shards: ShardSet,
  split: Split | 'all',
  length: number,
): Promise<ConversationWindows> {
  const [all, read] = [await Conversations.of(shards, split), readerOf(shards.split(split).rowGroups)];
  const { sources = [] } = tokensAbout(shards).conversations ?? {};
  const keptIn = keptBetween(leftOutOf(shards.split(split)));
  const [rowGroups, tooLong] = [[] as TokenWindows['rowGroups'][number][], [] as TooLong[]];
  let [block, targets] = [[] as number[], 0];

  function endBlock(): void {
    if (block.length === 0) return;
    // Only the numbers are kept: the plan of a large split would take much memory.
    const numbers = Uint32Array.from(block);
    const plan = (): PlacedConversation[][] =>
      packed(
        Array.from(numbers, (i) => all.at(i)),
        length,
      );
    async function readBlock(): Promise<Int32Array> {
      const [first, last, windows] = [all.at(numbers[0]), all.at(numbers[numbers.length - 1]), plan()];
      const tokens = await read(first.start, last.start + last.tokens - first.start);
      const stored = new Int32Array(3 * length * windows.length);
      for (const [i, window] of windows.entries())
        fill(stored.subarray(3 * length * i, 3 * length * (i + 1)), window, (start) =>
          tokens.subarray(start - first.start),
        );
      return stored;
    }
    rowGroups.push({ rows: plan().length, read: readBlock });
    block = [];
  }

  for (let index = 0, blockStart = 0; index < all.length; index++) {
    const conversation = all.at(index);
    const { start, tokens, source, record, answers } = conversation;
    const window = windowOfConversation(conversation);
    if (keptIn(start, start + tokens).length === 0) continue;
    if (window > length) {
      tooLong.push({ source: record ? `${sources[source]}:${record}` : sources[source], window });
      continue;
    }
    if (start - blockStart > Math.max(BLOCK_TOKENS, LEAST_WINDOWS * length)) endBlock();
    if (block.push(index) === 1) blockStart = start;
    for (let i = 0; i < answers.length; i += 2) targets += answers[i + 1] - answers[i];
  }
  endBlock();
  const layout = { step: 3 * length, size: 3 * length, partsOf };
  return {
    length,
    rows: sum(rowGroups.map(({ rows }) => rows)),
    targets,
    rowGroups,
    layout,
    tooShort: [],
    tooLong,
  };
}

/** Batches of `batchSize` windows of `length` tokens, in which only answers are scored. */
export async function conversationDataset(
  shards: ShardSet,
  split: Split | 'all',
  { batchSize, length }: { readonly batchSize: number; readonly length: number },
): Promise<Dataset<TokenBatch> & Pick<ConversationWindows, 'tooLong'>> {
  const windows = await conversationWindows(shards, split, length);
  return { ...windowDataset(shards, split, windows, batchSize), tooLong: windows.tooLong };
}
