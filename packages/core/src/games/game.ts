// A four-player mahjong game as far as rank prediction cares: scoreboards and the finishing order.

export const SEATS = 4;

/** The numbers in a scoreboard row. */
export const ROUND_WIDTH = 7;

/** Where a row's four scores start. */
export const SCORES_AT = 3;

/** One row per round, as it starts: [round, honba, kyotaku, four scores in points]. East 1 is round 0. */
export type Rounds = readonly (readonly number[])[];

export interface GameResult {
  readonly finalScores: readonly number[];
  /** Each seat's place, 0 for first. */
  readonly rankByPlayer: readonly number[];
}

export interface Game extends GameResult {
  readonly source: string;
  readonly rounds: Rounds;
}

function orderings(places: readonly number[]): number[][] {
  if (places.length === 0) return [[]];
  return places.flatMap((first) =>
    orderings(places.filter((place) => place !== first)).map((rest) => [first, ...rest]),
  );
}

/** The 24 values that `rankByPlayer` can take, in lexicographic order. A game's label indexes this. */
export const RANK_ORDERS: readonly (readonly number[])[] = orderings([0, 1, 2, 3]);

const asBase4 = (ranks: ArrayLike<number>): number => ranks[0] * 64 + ranks[1] * 16 + ranks[2] * 4 + ranks[3];
const labels = new Map(RANK_ORDERS.map((ranks, label) => [asBase4(ranks), label]));

function isOrder(order: readonly number[], ranks: ArrayLike<number>): boolean {
  for (let seat = 0; seat < SEATS; seat++) if (order[seat] !== ranks[seat]) return false;
  return true;
}

export function labelOf(rankByPlayer: ArrayLike<number>): number {
  const label = labels.get(asBase4(rankByPlayer));
  if (label === undefined || !isOrder(RANK_ORDERS[label], rankByPlayer)) {
    throw new RangeError(`[${Array.from(rankByPlayer).join(', ')}] does not give each seat its own place.`);
  }
  return label;
}

/** Each seat's place by score. A tie goes to the lower seat. */
export function ranksOf(scores: readonly number[]): number[] {
  return scores.map((own, seat) =>
    scores.reduce((ahead, other, rival) => ahead + +(other > own || (other === own && rival < seat)), 0),
  );
}
