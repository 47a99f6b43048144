import { type ShardSet, type Split, type TokenBatch, UserError } from '@millrace/core';
import { COUNTS_ASSET, sum, tokensAbout } from '@millrace/core/internal';
import { tokenBatches, tokenWindows, type TokenWindows } from '@millrace/features';
import { spreadWindows } from '@millrace/features/internal';
import type { Llama } from '@millrace/models';
import { tap } from 'rxjs';
import { meanScores } from '@millrace/models';
import type { Chart } from '../report/chart.js';

const BATCH_TOKENS = 4096;

export type LlamaMetrics = {
  /** Nats per token. */
  readonly loss: number;
  readonly perplexity: number;
  /** How many were predicted. */
  readonly tokens: number;
  /** How many all the split's windows would predict. */
  readonly split_tokens: number;
};

export interface LlamaEvaluation {
  readonly metrics: LlamaMetrics & { readonly baseline: LlamaMetrics };
  readonly charts: Chart[];
}

/** A split's windows. Refuses ids that the model does not have, and a split with no window. */
export function usableWindows(model: Llama, shards: ShardSet, split: Split | 'all'): TokenWindows {
  const { vocab_size } = model.config;
  const beyond = tokensAbout(shards).segments.find(
    (segment) => (split === 'all' || segment.split === split) && segment.largest_id >= vocab_size,
  );
  if (beyond) {
    throw new UserError(
      `${beyond.source} holds the id ${beyond.largest_id}, outside the model's vocabulary of ${vocab_size}. ` +
        'Use tokens that were made for this model, or train a new one with a larger model.vocab_size.',
    );
  }
  const windows = tokenWindows(shards, split, model.window);
  if (windows.rows > 0) return windows;
  const short = windows.tooShort.at(0);
  throw new UserError(
    short
      ? `${short.source} has ${short.tokens} ${split === 'all' ? '' : `${split} `}tokens, too few for one window of ` +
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

/** Scores a split's windows, or `windows` of them from all over it, beside the unigram baseline. */
export async function evaluateLlama(
  model: Llama,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  { windows: most = Infinity, signal }: { readonly windows?: number; readonly signal?: AbortSignal } = {},
): Promise<LlamaEvaluation> {
  const all = usableWindows(model, shards, split);
  const windows = spreadWindows(all, most);
  const unigram = await unigramLosses(shards, model.config.vocab_size);
  let unigramTotal = 0;
  function scoreBaseline({ targets }: TokenBatch): void {
    for (const target of targets) unigramTotal += unigram[target];
  }
  const batches = tokenBatches(windows, { batchSize: Math.ceil(BATCH_TOKENS / windows.length) });
  const { loss } = await meanScores(model, batches.pipe(tap(scoreBaseline)), signal);
  signal?.throwIfAborted();
  const tokens = windows.rows * windows.length;
  const metricsOf = (mean: number): LlamaMetrics => ({
    loss: mean,
    perplexity: Math.exp(mean),
    tokens,
    split_tokens: all.rows * all.length,
  });
  return { metrics: { ...metricsOf(loss), baseline: metricsOf(unigramTotal / tokens) }, charts: [] };
}
