import { IGNORED_LABEL, type ShardSet, type Split, type TokenBatch, UserError } from '@millrace/core';
import { COUNTS_ASSET, sum, tokensAbout } from '@millrace/core/internal';
import { tokenBatches, tokenWindows } from '@millrace/features';
import {
  type ConversationWindows,
  conversationWindows,
  spreadWindows,
  withDocuments,
} from '@millrace/features/internal';
import { type Llama, meanScores } from '@millrace/models';
import { tap } from 'rxjs';
import type { Chart } from '../report/chart.js';

const BATCH_TOKENS = 4096;

export type LlamaMetrics = {
  /** Nats per token. */
  readonly loss: number;
  readonly perplexity: number;
  /** The loss of all the scored tokens in bits, over the bytes of their text. It needs a tokenizer. */
  readonly bits_per_byte?: number;
  /** How many were predicted. */
  readonly tokens: number;
  /** How many all the split's windows would predict. */
  readonly split_tokens: number;
};

export interface LlamaEvaluation {
  readonly metrics: LlamaMetrics & { readonly baseline: LlamaMetrics };
  readonly charts: Chart[];
}

export interface LlamaEvaluationOptions {
  /** Score only this many, from all over the split. */
  readonly windows?: number;
  /** The id that opens a document. Without it, attention crosses documents. */
  readonly separator?: number;
  /** How many bytes of text a token stands for after the token `before`. */
  readonly bytesOf?: (id: number, before: number) => number;
  readonly signal?: AbortSignal;
}

/** Of text or of conversations. */
export type UsableWindows = ConversationWindows;

/** A split's windows. Refuses ids that the model does not have, and a split with no window. */
export async function usableWindows(
  model: Llama,
  shards: ShardSet,
  split: Split | 'all',
  separator?: number,
): Promise<UsableWindows> {
  const { segments, conversations } = tokensAbout(shards);
  const { vocab_size } = model.config;
  const beyond = segments.find(
    (segment) => (split === 'all' || segment.split === split) && segment.largest_id >= vocab_size,
  );
  if (beyond) {
    throw new UserError(
      `${beyond.source} holds the id ${beyond.largest_id}, outside the model's vocabulary of ${vocab_size}. ` +
        'Use tokens that were made for this model, or train a new one with a larger model.vocab_size.',
    );
  }
  const windows = conversations
    ? await conversationWindows(shards, split, model.window)
    : { ...withDocuments(tokenWindows(shards, split, model.window), separator), tooLong: [] };
  if (windows.rows > 0) return windows;
  const [short, long, which] = [
    windows.tooShort.at(0),
    windows.tooLong.at(0),
    split === 'all' ? '' : `${split} `,
  ];
  if (long)
    throw new UserError(
      `No ${which}conversation fits in the window of ${model.window} tokens: ${long.source} needs ${long.window}, ` +
        `and the longest ${conversations?.longest}. Raise data.window, and model.max_seq_len if the context is shorter.`,
    );
  throw new UserError(
    short
      ? `${short.source} has ${short.tokens} ${which}tokens, too few for one window of ` +
          `${model.window} and the token after it. Give more text, or lower data.window.`
      : `${shards.folder} has no ${split} data.`,
  );
}

/** Each id's loss by its frequency in the training split, with one added to every count. */
async function unigramLosses(shards: ShardSet, vocabulary: number): Promise<Float64Array> {
  const counts = new Float64Array(vocabulary);
  const stored = Uint8Array.from((await shards.asset(COUNTS_ASSET)) ?? []);
  counts.set(new Float64Array(stored.buffer).subarray(0, vocabulary));
  const total = sum(counts) + vocabulary;
  return counts.map((count) => -Math.log((count + 1) / total));
}

export async function scoreWindows(
  model: Llama,
  shards: ShardSet,
  all: UsableWindows,
  { windows: most = Infinity, bytesOf, signal }: LlamaEvaluationOptions,
): Promise<LlamaEvaluation> {
  const unigram = await unigramLosses(shards, model.config.vocab_size);
  let [unigramTotal, tokens, bytes] = [0, 0, 0];
  function scoreBaseline({ inputs, targets, samples }: TokenBatch): void {
    tokens += samples;
    targets.forEach((target, i) => {
      if (target === IGNORED_LABEL) return;
      unigramTotal += unigram[target];
      bytes += bytesOf?.(target, inputs[i]) ?? 0;
    });
  }
  const batches = tokenBatches(spreadWindows(all, most), { batchSize: Math.ceil(BATCH_TOKENS / all.length) });
  const { loss } = await meanScores(model, batches.pipe(tap(scoreBaseline)), signal);
  signal?.throwIfAborted();
  const metricsOf = (mean: number): LlamaMetrics => ({
    loss: mean,
    perplexity: Math.exp(mean),
    ...(bytes > 0 && { bits_per_byte: (mean * tokens) / Math.LN2 / bytes }),
    tokens,
    split_tokens: all.targets,
  });
  return { metrics: { ...metricsOf(loss), baseline: metricsOf(unigramTotal / tokens) }, charts: [] };
}

/** Scores a split's windows beside the unigram baseline. Of conversations it scores the answers. */
export async function evaluateLlama(
  model: Llama,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  options: LlamaEvaluationOptions = {},
): Promise<LlamaEvaluation> {
  return scoreWindows(model, shards, await usableWindows(model, shards, split, options.separator), options);
}
