// A mahjong game as far as rank prediction cares: scoreboards and the finishing order.

export type Players = 3 | 4;

export const DEFAULT_PLAYERS: Players = 4;

export const isPlayers = (count: unknown): count is Players => count === 3 || count === 4;

/** For messages. */
export const PLAYERS_IN_WORDS = { 3: 'three', 4: 'four' } as const;

/** Where a row's scores start. */
export const SCORES_AT = 3;

/** A network sees scores in units of this many points. */
export const POINTS_PER_UNIT = 10_000;

/** The numbers in a scoreboard row. */
export const roundWidth = (players: Players): number => SCORES_AT + players;

export function playersInRow(width: number): Players {
  const players = width - SCORES_AT;
  if (isPlayers(players)) return players;
  throw new RangeError('Each round must be [round, honba, kyotaku, and three or four scores in points].');
}

/**
 * One row per round, as it starts: [round, honba, kyotaku, each seat's score in points]. East 1 is round 0, and a wind
 * has a round for each player.
 */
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

type Orders = readonly (readonly number[])[];

/** The values that `rankByPlayer` can take, in lexicographic order, by the number of players. A label indexes them. */
export const ORDERS_OF: Readonly<Record<Players, Orders>> = {
  3: orderings([0, 1, 2]),
  4: orderings([0, 1, 2, 3]),
};

/** The 24 orders of four players. */
export const RANK_ORDERS: Orders = ORDERS_OF[4];

/** The first three places settle an order. */
const keyOf = (ranks: ArrayLike<number>): number =>
  ranks.length * 64 + ranks[0] * 16 + ranks[1] * 4 + ranks[2];
const labels = new Map(
  Object.values(ORDERS_OF).flatMap((orders) =>
    orders.map((ranks, label) => [keyOf(ranks), { ranks, label }]),
  ),
);

function isOrder(order: readonly number[], ranks: ArrayLike<number>): boolean {
  for (let seat = 0; seat < order.length; seat++) if (order[seat] !== ranks[seat]) return false;
  return true;
}

export function labelOf(rankByPlayer: ArrayLike<number>): number {
  const found = labels.get(keyOf(rankByPlayer));
  if (!found || !isOrder(found.ranks, rankByPlayer)) {
    throw new RangeError(`[${Array.from(rankByPlayer).join(', ')}] does not give each seat its own place.`);
  }
  return found.label;
}

/** Each seat's place by score. A tie goes to the lower seat. */
export function ranksOf(scores: readonly number[]): number[] {
  return scores.map((own, seat) =>
    scores.reduce((ahead, other, rival) => ahead + +(other > own || (other === own && rival < seat)), 0),
  );
}
