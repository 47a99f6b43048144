// A Llama's batches, and what is said of the data that does not fit its window.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ShardSet, type Split, UserError } from '@millrace/core';
import { sum, tokensAbout } from '@millrace/core/internal';
import { type UsableWindows, usableWindows } from '@millrace/eval/internal';
import { type Tokenizer, tokenizerOfShards } from '@millrace/ingest';
import type { Llama } from '@millrace/models';
import type { Log } from '../log.js';
import { count } from '../numbers.js';
import type { LlamaSettings } from './settings.js';

const MOST_NAMED = 5;
export const TOO_LONG_FILE = 'too-long.jsonl';

/** The token that opens a document, if documents are known and are to be kept apart. */
async function separatorOf(
  network: Llama,
  shards: ShardSet,
  { data }: LlamaSettings,
): Promise<number | undefined> {
  const { separator, packing } = data;
  if (separator !== undefined && separator >= network.config.vocab_size)
    throw new UserError(
      `data.separator cannot be ${separator}: the model's vocabulary has ${network.config.vocab_size} ids.`,
    );
  if (!packing || tokensAbout(shards).conversations) return undefined;
  return separator ?? (await tokenizerOfShards(shards))?.start;
}

export async function windowsOf(
  network: Llama,
  shards: ShardSet,
  split: Split | 'all',
  settings: LlamaSettings,
): Promise<UsableWindows> {
  return usableWindows(network, shards, split, await separatorOf(network, shards, settings));
}

/** How many bytes of text a token stands for. The space that SentencePiece puts before a document is not text. */
export function byteCounter(tokenizer: Tokenizer): (id: number, before: number) => number {
  const { start, size } = tokenizer;
  const lengths = Uint16Array.from({ length: size }, (_, id) => tokenizer.byteLengthOf(id));
  const addsSpace = start !== undefined && sum(tokenizer.encode('a').map((id) => lengths[id])) > 1;
  return (id, before) => Math.max(0, (lengths[id] ?? 0) - Number(addsSpace && before === start));
}

export function warnOfUnused(
  { config }: Llama,
  splits: readonly UsableWindows[],
  log: Log,
  listedIn?: string,
): void {
  const [{ length }, tooLong] = [splits[0], splits.flatMap((windows) => windows.tooLong)];
  for (const { source, tokens } of splits.flatMap(({ tooShort }) => tooShort).slice(0, MOST_NAMED))
    log.warn(`${source} has ${tokens} tokens, too few for one window of ${length}, and is not used.`);
  if (tooLong.length === 0) return;
  const names = tooLong.slice(0, MOST_NAMED).map(({ source }) => source);
  const more = tooLong.length - names.length;
  const rest = more > 0 ? ` and ${count(more)} more${listedIn ? `, which ${listedIn} lists` : ''}` : '';
  const longest = tooLong.reduce((most, { window }) => Math.max(most, window), 0);
  log.warn(
    `Left out, as conversations longer than the window of ${count(length)} tokens: ${names.join(', ')}${rest}. ` +
      `All fit with --set ${longest > config.max_seq_len ? 'model.max_seq_len' : 'data.window'}=${longest}.`,
  );
}

/** In a run's folder, in the form that a conversion lists what it skips. */
export function listTooLong(splits: readonly UsableWindows[], run: string): void {
  const lines = splits.flatMap(({ tooLong, length }) =>
    tooLong.map(({ source, window }) => {
      const detail = `it needs a window of ${window} tokens, not ${length}`;
      return `${JSON.stringify({ source, reason: 'too-large', detail })}\n`;
    }),
  );
  if (lines.length > 0) writeFileSync(join(run, TOO_LONG_FILE), lines.join(''));
  else rmSync(join(run, TOO_LONG_FILE), { force: true });
}
