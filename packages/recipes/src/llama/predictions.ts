// Text from a Llama: the prompt, and then each token's text as it is drawn.
import { readFile, stat } from 'node:fs/promises';
import { toPull, UserError } from '@millrace/core';
import { decodeText } from '@millrace/core/internal';
import { generateTokens } from '@millrace/eval';
import { readTokenizer, type Tokenizer, tokenizerOfMetadata } from '@millrace/ingest';
import { textStream } from '@millrace/ingest/internal';
import type { Llama } from '@millrace/models';
import { take, takeWhile } from 'rxjs';
import type { PredictContext, PredictRequest } from '../recipe.js';
import type { LlamaSettings } from './settings.js';
import { differenceOf } from './tokenizer.js';

const DEFAULT_MAX_TOKENS = 256;
const MAX_PROMPT_BYTES = 2 ** 24;

export interface TextPiece {
  readonly text: string;
  readonly ids: readonly number[];
}

export interface TextRequest extends PredictRequest {
  readonly prompt?: string;
  readonly maxTokens?: number;
  readonly temperature?: number;
  readonly topP?: number;
  readonly tokenizer?: string;
}

async function tokenizerFor(
  { metadata, config }: Llama,
  named: string | undefined,
  { stored, log }: PredictContext<LlamaSettings>,
): Promise<Tokenizer> {
  const tokenizer = await (named === undefined ? tokenizerOfMetadata(metadata) : readTokenizer(named));
  if (!tokenizer)
    throw new UserError(
      'These weights have no tokenizer. Name the one that made their tokens with --tokenizer.',
    );
  // Bins with no tokenizer give a vocabulary that ends at their largest id.
  if (named !== undefined && tokenizer.size > config.vocab_size)
    log.warn(
      `${named} has ${tokenizer.size} ids and the model ${config.vocab_size}. Check that it made the model's tokens.`,
    );
  // One that was only found beside the weights may be overruled.
  const own = named === undefined ? undefined : await tokenizerOfMetadata(stored);
  const difference = own && differenceOf(own, tokenizer);
  if (difference)
    throw new UserError(
      `${named} is not the tokenizer of these weights: ${difference}. Leave out --tokenizer.`,
    );
  return tokenizer;
}

async function readPrompt(path: string, encoding?: string): Promise<string> {
  const stats = await stat(path);
  if (stats.isDirectory())
    throw new UserError(`${path} is a folder. Give a text file, or text after --prompt.`);
  if (stats.size > MAX_PROMPT_BYTES)
    throw new UserError(`${path} is larger than the limit of 16 MB for a prompt.`);
  return decodeText(path, await readFile(path), encoding).replace(/\r{1,2}\n|\r/g, '\n');
}

function promptIds(tokenizer: Tokenizer, prompt: string, vocabulary: number): number[] {
  let ids: number[];
  try {
    ids = tokenizer.encode(prompt);
  } catch (error) {
    throw new UserError(`The prompt cannot be encoded: ${(error as Error).message}.`);
  }
  if (ids.some((id) => id >= vocabulary))
    throw new UserError("The prompt has a token outside the model's vocabulary.");
  if (tokenizer.start !== undefined) return [tokenizer.start, ...ids];
  // With nothing to go on from, text starts as after a line break.
  const lineBreak = Array.from({ length: Math.min(tokenizer.size, 256) }, (_, id) =>
    tokenizer.decode([id]),
  ).indexOf('\n');
  return ids.length > 0 ? ids : [Math.max(0, lineBreak)];
}

export async function* predict(
  network: Llama,
  request: TextRequest,
  context: PredictContext<LlamaSettings>,
): AsyncGenerator<TextPiece> {
  const { inputs = [], encoding, maxTokens = DEFAULT_MAX_TOKENS, temperature, topP } = request;
  const { seed } = context.settings;
  if (inputs.length + Number(request.prompt !== undefined) > 1)
    throw new UserError('Give one prompt: a text file, or text in quotes after --prompt.');
  const prompt = request.prompt ?? (inputs.length > 0 ? await readPrompt(inputs[0], encoding) : '');
  const tokenizer = await tokenizerFor(network, request.tokenizer, context);
  const given = promptIds(tokenizer, prompt, network.config.vocab_size);
  const drawn = generateTokens(network, given, { temperature, topP, seed, vocabulary: tokenizer.size }).pipe(
    take(maxTokens),
    takeWhile((id) => !tokenizer.stops.includes(id)),
  );
  const spell = textStream(tokenizer, given);
  yield { text: prompt, ids: given };
  for await (const id of toPull(drawn)) yield { text: spell(id), ids: [id] };
}
