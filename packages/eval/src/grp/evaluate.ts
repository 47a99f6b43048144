import { ORDERS_OF, type PackedBatch, type ShardSet, type Split, toPull, UserError } from '@millrace/core';
import { playersInRow, playersOf } from '@millrace/core/internal';
import { gameBatches } from '@millrace/features';
import type { Grp } from '@millrace/models';
import { requirePlayers } from '@millrace/models/internal';
import { valuesOf } from '@millrace/tensor/internal';
import type { Chart } from '../report/chart.js';
import { baselineLogits, fitBaseline } from './baseline.js';
import { placeNames, rankProbabilities, roundName } from './probabilities.js';
import { type GrpMetrics, Scorecard } from './scorecard.js';

export interface GrpEvaluation {
  readonly metrics: GrpMetrics & { readonly baseline: GrpMetrics };
  readonly charts: Chart[];
}

/** One chart per seat for the first game of a batch. */
function gameCharts(logits: Float32Array, { values, width, offsets, labels }: PackedBatch): Chart[] {
  const players = playersInRow(width);
  const [orders, places] = [ORDERS_OF[players], placeNames(players)];
  const rounds = rankProbabilities(logits.subarray(0, offsets[1] * orders.length), players);
  const nameOf = (row: number): string => {
    const [round, honba] = values.subarray(row * width);
    return honba > 0 ? `${roundName(round, players)}-${honba}` : roundName(round, players);
  };
  return orders[labels[0]].map((truePlace, seat) => ({
    title: `One game: seat ${seat}, who finished ${places[truePlace]}`,
    x: 'round',
    y: 'probability',
    stacked: true,
    series: places.map((name, place) => ({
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
  const { players } = model.config;
  requirePlayers(model.config, playersOf(shards.manifest), `${shards.folder} holds games of`);
  const games = shards.split(split);
  if (games.rows === 0) throw new UserError(`${shards.folder} has no ${split} data. Choose another --split.`);
  const slopes = await fitBaseline(shards.split('train'), players);
  const cards = { model: new Scorecard(players), baseline: new Scorecard(players) };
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
