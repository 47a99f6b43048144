// Text from a Llama: the prompt and then each token's text as it is drawn, or in a chat the answer alone.
import { readFile, stat } from 'node:fs/promises';
import { toPull, UserError } from '@millrace/core';
import { decodeText } from '@millrace/core/internal';
import { generateTokens } from '@millrace/eval';
import { type Message, readTokenizer, type Tokenizer, tokenizerOfMetadata } from '@millrace/ingest';
import { encodePrompt, textStream } from '@millrace/ingest/internal';
import type { Llama } from '@millrace/models';
import { take } from 'rxjs';
import type { Log } from '../log.js';
import type { PredictContext, PredictRequest } from '../recipe.js';
import { chatPrompt } from './chat.js';
import { samplingOf } from './sampling.js';
import type { LlamaSettings } from './settings.js';
import { differenceOf } from './tokenizer.js';

const MAX_PROMPT_BYTES = 2 ** 24;

export interface TextPiece {
  readonly text: string;
  readonly ids: readonly number[];
}

export interface TextRequest extends PredictRequest {
  readonly prompt?: string;
  /** Answer the prompt as a user's message, through the chat template. */
  readonly chat?: boolean;
  /** A chat's system prompt. */
  readonly system?: string;
  /** The chat so far. It ends in the user's message, unless that is the prompt. */
  readonly messages?: readonly Message[];
  /** This and the sampling options take the place of the model's own generation settings. */
  readonly maxTokens?: number;
  readonly temperature?: number;
  readonly topP?: number;
  readonly topK?: number;
  readonly minP?: number;
  readonly repetitionPenalty?: number;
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

function promptIds(tokenizer: Tokenizer, prompt: string, log: Log): number[] {
  const { start, addsBos, size } = tokenizer;
  let ids: number[];
  try {
    ids = encodePrompt(tokenizer, prompt, (message) => log.warn(message));
  } catch (error) {
    throw new UserError(`The prompt cannot be encoded: ${(error as Error).message}.`);
  }
  if (start !== undefined && (addsBos || ids.length === 0)) return [start, ...ids];
  if (ids.length > 0) return ids;
  // With nothing to go on from, text starts as after a line break.
  const spellings = Array.from({ length: Math.min(size, 256) }, (_, id) => tokenizer.decode([id]));
  return [Math.max(0, spellings.indexOf('\n'))];
}

/** A chat asks once for each turn, and a large tokenizer takes a second to open. */
const opened = new WeakMap<Llama, { named?: string; tokenizer: Tokenizer }>();

export async function* predict(
  network: Llama,
  request: TextRequest,
  context: PredictContext<LlamaSettings>,
): AsyncGenerator<TextPiece> {
  const {
    inputs = [],
    encoding,
    system,
    messages,
    chat = messages !== undefined,
    tokenizer: named,
  } = request;
  const { settings, log } = context;
  if (inputs.length + Number(request.prompt !== undefined) > 1)
    throw new UserError('Give one prompt: a text file, or text in quotes after --prompt.');
  if (!chat && system !== undefined) throw new UserError('--system is for a chat. Add --chat.');
  const prompt = request.prompt ?? (inputs.length > 0 ? await readPrompt(inputs[0], encoding) : undefined);
  const known = opened.get(network);
  const own = known && known.named === named ? known.tokenizer : await tokenizerFor(network, named, context);
  opened.set(network, { named, tokenizer: own });

  const { maxTokens, ...sampling } = samplingOf(request, own);
  const { ids: given, tokenizer } = chat
    ? await chatPrompt(
        own,
        { system, messages, prompt },
        { context: network.config.max_seq_len, maxTokens },
        log,
      )
    : { ids: promptIds(own, prompt ?? '', log), tokenizer: own };
  if (given.some((id) => id >= network.config.vocab_size))
    throw new UserError("The prompt has a token outside the model's vocabulary.");
  const options = { ...sampling, seed: settings.seed, vocabulary: tokenizer.size };
  const spell = textStream(tokenizer, given);
  if (!chat) yield { text: prompt ?? '', ids: given };
  let opensAnswer = chat;
  for await (const id of toPull(generateTokens(network, given, options).pipe(take(maxTokens)))) {
    if (tokenizer.stops.includes(id)) return;
    // The space between a template's last word and the answer is no part of the answer.
    yield { text: opensAnswer ? spell(id).replace(/^ /, '') : spell(id), ids: [id] };
    opensAnswer = false;
  }
  if (chat) log.warn(`The answer was cut off after ${maxTokens} tokens. --max-tokens allows more.`);
}
