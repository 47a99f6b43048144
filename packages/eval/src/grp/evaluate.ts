import { type PackedBatch, RANK_ORDERS, type ShardSet, type Split, toPull, UserError } from '@millrace/core';
import { ROUND_WIDTH } from '@millrace/core/internal';
import { gameBatches } from '@millrace/features';
import type { Grp } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Chart } from '../report/chart.js';
import { baselineLogits, fitBaseline } from './baseline.js';
import { ORDERS, rankProbabilities, roundName } from './probabilities.js';
import { type GrpMetrics, Scorecard } from './scorecard.js';

const PLACES = ['1st', '2nd', '3rd', '4th'];

export interface GrpEvaluation {
  readonly metrics: GrpMetrics & { readonly baseline: GrpMetrics };
  readonly charts: Chart[];
}

/** One chart per seat for the first game of a batch. */
function gameCharts(logits: Float32Array, { values, offsets, labels }: PackedBatch): Chart[] {
  const rounds = rankProbabilities(logits.subarray(0, offsets[1] * ORDERS));
  const nameOf = (row: number): string => {
    const [round, honba] = values.subarray(row * ROUND_WIDTH);
    return honba > 0 ? `${roundName(round)}-${honba}` : roundName(round);
  };
  return RANK_ORDERS[labels[0]].map((truePlace, seat) => ({
    title: `One game: seat ${seat}, who finished ${PLACES[truePlace]}`,
    x: 'round',
    y: 'probability',
    stacked: true,
    series: PLACES.map((name, place) => ({
      name,
      points: rounds.map((seats, row) => [nameOf(row), seats[seat][place]]),
    })),
  }));
}

/** Scores a split, beside the baseline fitted on the training split. */
export async function evaluateGrp(
  model: Grp,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<GrpEvaluation> {
  const games = shards.split(split);
  if (games.rows === 0) throw new UserError(`${shards.folder} has no ${split} data. Choose another --split.`);
  const slopes = await fitBaseline(shards.split('train'));
  const cards = { model: new Scorecard(), baseline: new Scorecard() };
  let oneGame: Chart[] | undefined;
  for await (const batch of toPull(gameBatches(games, { batchSize: 2048 }), signal)) {
    const logits = await valuesOf(() => model.logits(batch));
    cards.model.add(logits, batch);
    cards.baseline.add(baselineLogits(slopes, batch), batch);
    oneGame ??= gameCharts(logits, batch);
  }
  signal?.throwIfAborted();
  const seriesOf = (points: (card: Scorecard) => [string | number, number][]): Chart['series'] =>
    Object.entries(cards).map(([name, card]) => ({ name, points: points(card) }));
  const calibration = [
    ...seriesOf((card) => card.calibration),
    {
      name: 'perfect',
      dashed: true,
      points: [
        [0, 0],
        [1, 1],
      ] as const,
    },
  ];
  return {
    metrics: { ...cards.model.metrics, baseline: cards.baseline.metrics },
    charts: [
      {
        title: 'Loss by round',
        x: 'round',
        y: 'loss',
        series: seriesOf((card) => Object.entries(card.metrics.loss_by_round)),
      },
      {
        title: 'Calibration',
        x: 'predicted probability of a place',
        y: 'how often it came true',
        series: calibration,
      },
      ...(oneGame ?? []),
    ],
  };
}
