// The keys of conversations. They share their template's text and often a system prompt, so each is known as a whole.
import type { ShardSet, Split } from '@millrace/core';
import { Conversations, sum, tokensAbout } from '@millrace/core/internal';
import { type KeyIndex, KeyList, type Keys } from './keys.js';
import { addStretch, keptBetween, type Stretches } from './left-out.js';
import { findPassages, type PassageOptions } from './passages.js';

export const holdsConversations = (shards: ShardSet): boolean =>
  shards.manifest.kind === 'tokens' && tokensAbout(shards).conversations !== undefined;

/** Of those that start in the shards with these checksums. */
export async function conversationKeys(shards: ShardSet, checksums: readonly string[]): Promise<Keys> {
  const [wanted, others] = [new Set(checksums), [] as number[]];
  let place = 0;
  for (const { content, row_groups } of shards.manifest.files) {
    const from = place;
    place += sum(row_groups);
    if (!wanted.has(content)) addStretch(others, from, place);
  }
  const [all, keptIn] = [await Conversations.of(shards, 'all'), keptBetween(others)];
  const list = new KeyList(all.length);
  for (const { start, key } of all) if (keptIn(start, start + 1).length > 0) list.push(key);
  return list.finish();
}

/** Those that were trained on, and those with an answer that holds a passage of text that was. */
export async function findConversations(
  shards: ShardSet,
  split: Split,
  options: PassageOptions | undefined,
  index: KeyIndex,
  signal?: AbortSignal,
): Promise<Stretches> {
  const widened = options
    ? await findPassages(shards.split(split), { block: options.block }, index, 0, signal)
    : [];
  const margin = (options?.block ?? 1) - 1;
  const unseenIn = keptBetween(widened.map((place, i) => (i % 2 ? place - margin : place && place + margin)));
  const found: number[] = [];
  for (const { start, tokens, key, answers } of await Conversations.of(shards, split)) {
    let isTrained = index.has(key);
    for (let i = 0; i < answers.length && !isTrained; i += 2) {
      const unseen = unseenIn(start + answers[i], start + answers[i + 1]);
      isTrained = sum(unseen.map(([from, to]) => to - from)) < answers[i + 1] - answers[i];
    }
    if (isTrained) addStretch(found, start, start + tokens);
  }
  return found;
}
