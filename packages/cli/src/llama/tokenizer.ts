// Which tokenizer goes with a Llama's weights, and whether the data was made with it.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, parse } from 'node:path';
import { type ShardSet, UserError } from '@millrace/core';
import { readTokenizer, type Tokenizer, tokenizerOfShards } from '@millrace/ingest';
import { say, warn } from '../terminal.js';

export function tokenizerPathFor(model: string): string {
  return join(dirname(model), `${parse(model).name}.tokenizer.bin`);
}

/** The tokenizer that lies with imported weights, under the name that we, llama2.c or Hugging Face give it. */
export async function tokenizerBeside(path: string, vocabulary: number): Promise<Tokenizer | undefined> {
  const isFolder = statSync(path).isDirectory();
  const names = [`tok${vocabulary}.bin`, 'tokenizer.bin', 'tokenizer.json'];
  const candidates = [
    ...(isFolder ? [] : [tokenizerPathFor(path)]),
    ...names.map((name) => join(isFolder ? path : dirname(path), name)),
  ];
  for (const candidate of candidates.filter((file) => existsSync(file))) {
    const tokenizer = await readTokenizer(candidate).catch((error: Error) => warn(error.message));
    if (!tokenizer) continue;
    if (tokenizer.size !== vocabulary && !(isFolder && tokenizer.size < vocabulary)) continue;
    say(`Using the tokenizer ${candidate}.`);
    return tokenizer;
  }
  return undefined;
}

/** Refuses data whose ids mean something else to the model. Returns the tokenizer that either has. */
export async function commonTokenizer(
  own: Tokenizer | undefined,
  vocabulary: number,
  shards: ShardSet,
): Promise<Tokenizer | undefined> {
  const theirs = await tokenizerOfShards(shards);
  if (!own && theirs && theirs.size !== vocabulary)
    warn(
      `${shards.folder} has a tokenizer of ${theirs.size} ids and the model has ${vocabulary}, so they may not belong together.`,
    );
  if (!own || !theirs) return own ?? theirs;
  if (Buffer.compare(own.bytes, theirs.bytes) === 0) return own;
  // Compared by their pieces, since one tokenizer can come in two formats.
  const spelt = (tokenizer: Tokenizer, id: number): string =>
    JSON.stringify(tokenizer.decode([0, id]).trim());
  const id =
    own.size === theirs.size
      ? [...Array(own.size).keys()].find((i) => spelt(own, i) !== spelt(theirs, i))
      : -1;
  if (id === undefined) return own;
  const difference =
    id < 0
      ? `it has ${theirs.size} ids, not ${own.size}`
      : `its id ${id} is ${JSON.stringify(theirs.decode([id]))}, not ${JSON.stringify(own.decode([id]))}`;
  throw new UserError(
    `${shards.folder} was made with another tokenizer than the weights: ${difference}. ` +
      "Convert the text again with --tokenizer, naming the weights' tokenizer or the shard set that they were trained on.",
  );
}
