// What `millrace predict` gives for games. It holds one batch of them at a time, so a corpus may have any size.
import type { Players } from '@millrace/core';
import { encodePredictions, placeNames, type PredictionRecord, ptsFor, roundName } from '@millrace/eval';
import type { grp, OutputFile } from '@millrace/recipes';
import { formatFor, type Loaded, type Request, type Result } from '../presenter.js';
import { Progress } from '../progress.js';
import { SkippedInputs } from '../skipped-inputs.js';
import { count, counted, type Lines, percent, table, textOf } from '../terminal.js';

type Batches = AsyncIterable<PredictionRecord[]>;

const signed = (value?: number): string =>
  value === undefined ? '' : `${value < 0 ? '' : '+'}${value.toFixed(3)}`;

function gameTable(game: PredictionRecord): Lines {
  const { final_scores, rank_by_player } = game;
  const players = game.expected_points[0].length as Players;
  const rows = game.rounds.flatMap(([round, honba, , ...scores], at) =>
    game.rank_probabilities[at].map((places, seat) => [
      seat === 0 ? `${roundName(round, players)}-${honba}` : '',
      String(seat),
      String(scores[seat]),
      ...places.map(percent),
      signed(game.expected_points[at][seat]),
      signed(game.rewards.at(at)?.[seat]),
    ]),
  );
  return [
    game.source,
    table([['round', 'seat', 'score', ...placeNames(players), 'expected', 'reward'], ...rows]),
    final_scores && rank_by_player
      ? `Final scores ${final_scores.join(' ')}; places ${rank_by_player.map((rank) => rank + 1).join(' ')}.`
      : 'The game is not finished.',
  ];
}

/** Nothing is printed before the first batch is whole, so a mistake in a few inputs leaves stdout empty. */
async function* printed(batches: Batches, pts: readonly number[], json = false): AsyncGenerator<string> {
  const [start, between, end] = json
    ? [`{"pts":${JSON.stringify(pts)},"games":[`, ',', ']}\n']
    : ['', '\n', ''];
  let isFirst = true;
  for await (const batch of batches) {
    const games = batch.map((game) => (json ? JSON.stringify(game) : textOf(gameTable(game))));
    yield (isFirst ? start : between) + games.join(between);
    isFirst = false;
  }
  yield end;
}

async function* jsonLines(batches: Batches): AsyncGenerator<string> {
  for await (const batch of batches) yield batch.map((game) => `${JSON.stringify(game)}\n`).join('');
}

const FORMATS: Record<string, (batches: Batches) => AsyncIterable<Uint8Array | string>> = {
  '.parquet': encodePredictions,
  '.jsonl': jsonLines,
  '.ndjson': jsonLines,
};

/** Returns how many games it wrote. */
async function write(out: OutputFile, batches: Batches): Promise<number> {
  const encode = formatFor(out, FORMATS);
  const progress = new Progress('predict');
  let games = 0;
  async function* shown(): Batches {
    for await (const batch of batches) {
      games += batch.length;
      progress.update(games, Infinity, (seconds) => `${count(games)} games, ${count(games / seconds)}/s`);
      yield batch;
    }
  }
  await out.write(encode(shown())).finally(() => progress.clear());
  return games;
}

export async function present(
  model: Loaded<typeof grp>,
  { out, json, ...request }: Request,
): Promise<Result | AsyncIterable<string>> {
  const pts = ptsFor(model.network.config.players, model.settings.reward.pts);
  if (!out) return printed(model.predict(request), pts, json);
  const skipped = new SkippedInputs();
  // One bad log must not cost the rewards of a whole corpus.
  const batches = model.predict({ ...request, onSkip: skipped.add });
  const rows = await write(out, batches);
  return {
    json: { out: out.path, rows, pts, ...skipped.report() },
    text: () => `Wrote the predictions for ${counted(rows, 'game')} to ${out.path}.`,
  };
}
