// Which tokenizer goes with a Llama's weights, and whether the data was made with it.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, parse } from 'node:path';
import { type ShardSet, UserError } from '@millrace/core';
import { tokensAbout } from '@millrace/core/internal';
import { readTokenizer, type Tokenizer, tokenizerOfShards } from '@millrace/ingest';
import { DamagedCompanion, withChatTemplate, withStops } from '@millrace/ingest/internal';
import type { Metadata } from '@millrace/models';
import { storedTokenIds } from '@millrace/models/internal';
import type { Log } from '../log.js';
import { count } from '../numbers.js';
import type { Sources } from '../recipe.js';

export function tokenizerPathFor(model: string): string {
  return join(dirname(model), `${parse(model).name}.tokenizer.bin`);
}

/** transformers ends generation at config.json's tokens where there is no generation_config.json. */
function withEndsOfConfig(tokenizer: Tokenizer, metadata?: Metadata): Tokenizer {
  const ends = [storedTokenIds(metadata)?.eos_token_id ?? []]
    .flat()
    .filter((id) => tokenizer.tokenOf(id) !== undefined);
  return tokenizer.companions['generation_config.json'] ? tokenizer : withStops(tokenizer, ends);
}

/** Without the special tokens at its end. Some folders add one for padding, which their model has no row for. */
function sizeOfText(tokenizer: Tokenizer): number {
  let { size } = tokenizer;
  while (size > 0 && tokenizer.byteLengthOf(size - 1) === 0) size--;
  return size;
}

/** The tokenizer that lies with imported weights, under the name that we, llama2.c or Hugging Face give it. */
export async function tokenizerBeside(
  { path, state: { metadata } }: NonNullable<Sources['weights']>,
  vocabulary: number,
  log: Log,
): Promise<Tokenizer | undefined> {
  const isFolder = statSync(path).isDirectory();
  // A Hugging Face folder holds one model, whose vocabulary may be padded past its tokenizer's.
  const isHuggingFace = storedTokenIds(metadata) !== undefined;
  const names = [`tok${vocabulary}.bin`, 'tokenizer.bin'].toSpliced(
    isHuggingFace ? 0 : 2,
    0,
    'tokenizer.json',
  );
  const candidates = [
    ...(isFolder ? [] : [tokenizerPathFor(path)]),
    ...names.map((name) => join(isFolder ? path : dirname(path), name)),
  ];
  for (const candidate of candidates.filter((file) => existsSync(file))) {
    const tokenizer = await readTokenizer(candidate).catch((error: Error) => {
      // To go on without it would lose the model's template and end tokens.
      if (error.cause instanceof DamagedCompanion) throw error;
      log.warn(error.message);
    });
    if (!tokenizer) continue;
    const fits = isHuggingFace ? sizeOfText(tokenizer) <= vocabulary : tokenizer.size === vocabulary;
    if (isHuggingFace && !fits)
      log.warn(
        `${candidate} has ${count(tokenizer.size)} ids and the model ${count(vocabulary)}, so it is not used.`,
      );
    if (!fits) continue;
    log.info(`Using the tokenizer ${candidate}.`);
    return withEndsOfConfig(tokenizer, metadata);
  }
  return undefined;
}

/** The first way in which `theirs` gives ids another meaning, if there is one. */
export function differenceOf(own: Tokenizer, theirs: Tokenizer): string | undefined {
  // The same file has more ids where a tokenizer_config.json adds tokens.
  if (theirs.size <= own.size && Buffer.compare(own.bytes, theirs.bytes) === 0) return undefined;
  // Compared by their pieces, since one tokenizer can come in two formats.
  const spelt = (tokenizer: Tokenizer, id: number): string =>
    JSON.stringify(tokenizer.decode([0, id]).trim());
  const id =
    own.size === theirs.size
      ? [...Array(own.size).keys()].find((i) => spelt(own, i) !== spelt(theirs, i))
      : -1;
  if (id === undefined) return undefined;
  return id < 0
    ? `it has ${theirs.size} ids, not ${own.size}`
    : `its id ${id} is ${JSON.stringify(theirs.decode([id]))}, not ${JSON.stringify(own.decode([id]))}`;
}

/** A run checks its data before it trains, and again before its last evaluation. */
const checked = new WeakSet<ShardSet>();

/** Without both tokenizers only the range of the ids can be checked, so this says what is taken on trust. */
function checkIds(vocabulary: number, shards: ShardSet, log: Log, own?: Tokenizer, theirs?: Tokenizer): void {
  // The test split is checked when it is scored: it must not fail a run at its end.
  const { source, largest_id } = tokensAbout(shards)
    .segments.filter(({ split }) => split !== 'test')
    .reduce((a, b) => (b.largest_id > a.largest_id ? b : a), { source: '', largest_id: 0 });
  if (largest_id >= vocabulary) {
    throw new UserError(
      `${source} holds the id ${largest_id}, outside the model's vocabulary of ${vocabulary}. ` +
        'Use tokens that were made for these weights.',
    );
  }
  // That is the vocabulary that a run on these very bins has.
  if (checked.has(shards) || (!own && !theirs && largest_id + 1 === vocabulary)) return;
  checked.add(shards);
  const [lacking, ids] = theirs
    ? ['The weights have no tokenizer', `the ${count(theirs.size)} ids of the tokenizer of ${shards.folder}`]
    : [`${shards.folder} has no tokenizer`, `its ids, the largest of which is ${largest_id},`];
  log.info(
    `${lacking}, so ${ids} are assumed to be those of the weights' vocabulary of ${count(vocabulary)}.`,
  );
}

/** Weights that learn conversations take the template that wrote them, and stop where its turns end. */
function withChatOf(
  own: Tokenizer,
  { chatTemplate = '', eosIds }: Tokenizer,
  { folder }: ShardSet,
): Tokenizer {
  if ((own.chatTemplate ?? chatTemplate) !== chatTemplate)
    throw new UserError(
      `${folder} was made with another chat template than the weights'. Convert the conversations again, naming the weights after --tokenizer.`,
    );
  return withStops(own.chatTemplate ? own : withChatTemplate(own, chatTemplate), eosIds);
}

/** Refuses data whose ids mean something else to the model. Returns the tokenizer that either has. */
export async function commonTokenizer(
  own: Tokenizer | undefined,
  vocabulary: number,
  shards: ShardSet,
  log: Log,
): Promise<Tokenizer | undefined> {
  const theirs = await tokenizerOfShards(shards);
  if (!own || !theirs) {
    checkIds(vocabulary, shards, log, own, theirs);
    return own ?? theirs;
  }
  const difference = differenceOf(own, theirs);
  if (!difference) return tokensAbout(shards).conversations ? withChatOf(own, theirs, shards) : own;
  throw new UserError(
    `${shards.folder} was made with another tokenizer than the weights: ${difference}. ` +
      "Convert the text again with --tokenizer, naming the weights' tokenizer or the shard set that they were trained on.",
  );
}
