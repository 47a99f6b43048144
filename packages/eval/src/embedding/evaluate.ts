import { type Ranks, type Share, type ShardSet, type Split, toPull, UserError } from '@millrace/core';
import { ALONE, pairWidthsOf, START } from '@millrace/core/internal';
import { pairDataset } from '@millrace/features';
import type { EmbeddingConverter } from '@millrace/models';
import { take } from 'rxjs';
import type { Evaluation } from '../report/report.js';
import { fitRidge } from './ridge.js';
import { type EmbeddingMetrics, Scorecard } from './scorecard.js';

/** Retrieval costs the square of this, so a larger split is dealt into equal galleries of at most so many rows. */
const GALLERY_ROWS = 10_000;
const RIDGE = { batchSize: 1000, batches: 100 };
/** The fit costs the cube of the source's width. */
const WIDEST_RIDGE = 4096;

type SplitMetrics = EmbeddingMetrics & {
  readonly rows: number;
  /** How many targets each output chose among. */
  readonly gallery: number;
};

export interface EmbeddingEvaluation extends Evaluation {
  readonly metrics: SplitMetrics & { readonly baseline?: SplitMetrics };
}

export function requireWidths({ config }: EmbeddingConverter, shards: ShardSet): void {
  const { source, target } = pairWidthsOf(shards);
  if (source === config.sourceWidth && target === config.targetWidth) return;
  throw new UserError(
    `${shards.folder} pairs vectors of width ${source} with ${target}, but these weights convert ` +
      `${config.sourceWidth} to ${config.targetWidth}. Use data from the same two embedders, or start a new run.`,
  );
}

/** Fills the scorecards from the same rows every time, drawn from all over the split. */
async function score(
  cards: readonly Scorecard[],
  shards: ShardSet,
  split: Split | 'all',
  mostRows: number,
  signal?: AbortSignal,
  share?: Share,
): Promise<void> {
  const batchSize = Math.min(GALLERY_ROWS, mostRows);
  const all = pairDataset(shards, split, { batchSize }).batches(START, { seed: 0 });
  const galleries = all.pipe(take(Math.ceil(mostRows / batchSize)));
  for await (const gallery of toPull(galleries, signal))
    for (const card of cards) await card.add(gallery, signal, share);
}

/** The model's metrics alone, on about `mostRows` of the validation split. Aborting `signal` stops it early. */
export async function validateEmbedding(
  model: EmbeddingConverter,
  shards: ShardSet,
  mostRows = Infinity,
  signal?: AbortSignal,
  ranks: Ranks = ALONE,
): Promise<EmbeddingMetrics> {
  const card = new Scorecard((sources) => model.convert(sources));
  await score([card], shards, 'val', mostRows, signal, ranks);
  await card.join(ranks);
  return card.metrics;
}

/** Scores a split, beside ridge regression that is fitted on the training split. */
export async function evaluateEmbedding(
  model: EmbeddingConverter,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<EmbeddingEvaluation> {
  requireWidths(model, shards);
  const [{ rows }, widths] = [shards.split(split), pairWidthsOf(shards)];
  if (rows === 0) throw new UserError(`${shards.folder} has no ${split} pairs. Choose another --split.`);
  const cards = [new Scorecard((sources) => model.convert(sources))];
  if (shards.manifest.rows.train > 0 && widths.source <= WIDEST_RIDGE) {
    const training = pairDataset(shards, 'train', RIDGE).batches(START, { seed: 0 });
    cards.push(new Scorecard(await fitRidge(training.pipe(take(RIDGE.batches)), widths, signal)));
  }
  await score(cards, shards, split, Infinity, signal);
  signal?.throwIfAborted();

  const gallery = Math.ceil(rows / Math.ceil(rows / GALLERY_ROWS));
  const series = cards.map(({ retrieval }, i) => ({
    name: i ? 'ridge' : 'model',
    points: retrieval,
    dashed: i > 0,
  }));
  const figures = cards.map(({ metrics }) => ({ ...metrics, rows, gallery }));
  return {
    metrics: { ...figures[0], baseline: figures.at(1) },
    charts: [{ title: 'Own target among the nearest k', x: 'k', y: 'share of rows', series }],
  };
}
