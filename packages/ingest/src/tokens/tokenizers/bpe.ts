// A byte-level BPE that is learnt from a corpus, as a tokenizer.json with GPT-2's pre-tokenizer.
import { UserError } from '@millrace/core';
import { MAX_VOCABULARY } from '@millrace/core/internal';
import { ALPHABET, mergesOf } from './merges.js';
import { bpeJson, specialTokensJson, type StoredTokenizer } from './tokenizer.js';
import { SPECIAL_TOKENS } from './word-counts.js';

const SMALLEST_SIZE = SPECIAL_TOKENS.length + ALPHABET.length;
const DEFAULT_SIZES = { least: 512, most: 32_768 };
const MERGES_PER_TURN = 256;
const BYTE_LEVEL = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true };

export function requireVocabSize(size: number): void {
  if (Number.isInteger(size) && size >= SMALLEST_SIZE && size <= MAX_VOCABULARY) return;
  throw new UserError(
    `--vocab-size ${size} must be a whole number from ${SMALLEST_SIZE}, for the bytes and special tokens, to ${MAX_VOCABULARY}.`,
  );
}

/** By Heaps' law a text's vocabulary grows about as the root of its length. */
function defaultSize(words: ReadonlyMap<string, number>): number {
  let characters = 0;
  for (const [word, count] of words) characters += word.length * count;
  const size = 2 ** Math.round(Math.log2(2 * Math.sqrt(characters)));
  return Math.min(Math.max(size, DEFAULT_SIZES.least), DEFAULT_SIZES.most);
}

/** Yields now and then. Without a `size` it suits the amount of text. */
export function* learnBpe(
  words: ReadonlyMap<string, number>,
  size?: number,
): Generator<void, StoredTokenizer> {
  const wanted = (size ?? defaultSize(words)) - SMALLEST_SIZE;
  const [pieces, merges] = [[...ALPHABET], [] as string[][]];
  for (const [left, right] of mergesOf(words)) {
    if (merges.length === wanted) break;
    pieces.push(pieces[left] + pieces[right]);
    if (merges.push([pieces[left], pieces[right]]) % MERGES_PER_TURN === 0) yield;
  }
  if (size !== undefined && merges.length < wanted)
    throw new UserError(
      `The training text fills only ${SMALLEST_SIZE + merges.length} ids, as each of its words is then one token. ` +
        `Lower --vocab-size ${size} or leave it out, or add text.`,
    );
  const json = bpeJson([...SPECIAL_TOKENS, ...pieces], merges, {
    ...specialTokensJson(SPECIAL_TOKENS, 0),
    pre_tokenizer: BYTE_LEVEL,
    decoder: BYTE_LEVEL,
  });
  return { format: 'huggingface', bytes: Buffer.from(json) };
}
