// Follows a game's points through any log format, and refuses a game whose numbers do not add up.
import type { GameResult, Players } from '@millrace/core';
import { PLAYERS_IN_WORDS, ranksOf, sum } from '@millrace/core/lean';
import { Skip } from '../skip.js';

export const STICK = 1000;
export const STARTING_SCORE = { 3: 35_000, 4: 25_000 } as const;
/** Most logs of three players keep a fourth, empty seat, and all number their rounds as if it dealt. */
export const CHAIRS = 4;
export const DRAW = 'draw';
export const LOG_FORMATS = ['mjai', 'xml', 'json'] as const;
const WEST = 2;
const MAX_POINTS = 10_000_000;
const MAX_ROUNDS = 1000;

export const corrupt = (detail: string): Skip => new Skip('corrupt', detail);
export const secondGame = (): Skip =>
  new Skip('multiple-games', 'a second game starts: give each its own file');

export const isOfOtherPlayers = ({ reason }: Pick<Skip, 'reason'>): boolean =>
  reason === 'three-player' || reason === 'four-player';

export function wholeNumber(value: unknown, name: string, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw corrupt(
    `${name} is ${typeof value === 'string' ? 'in quotes, and so ' : ''}not a whole number from ${least} to ${most}`,
  );
}

const differ = (a: readonly number[], b: readonly number[]): boolean => a.some((value, i) => value !== b[i]);

export interface RoundStart {
  /** East 1 is 0, South 1 is 4 and North 4 is 15, for any number of players. */
  readonly round: unknown;
  readonly honba: unknown;
  /** The last two are worked out where the log leaves them out. */
  readonly kyotaku?: unknown;
  readonly scores?: number[];
  readonly dealer?: unknown;
}

/** A log as far as it goes. */
export interface GameLog {
  readonly format: (typeof LOG_FORMATS)[number];
  /**
   * Of the log's text, apart from line ends and blank lines. One of the scoreboard would merge short games that
   * really happened twice.
   */
  readonly fingerprint: bigint;
  readonly rounds: number[][];
  /** The result, or why there is none. */
  readonly ending: GameResult | Skip;
  /** `undefined` where the format does not say. */
  readonly eastOnly?: boolean;
}

export class Scorekeeper {
  readonly rounds: number[][] = [];
  /** `undefined` after a result that states no points. */
  private scores: number[] | undefined;
  /** All points in play, sticks included. */
  private total = 0;
  private round = 0;
  /** A bit for each seat that has won this round, and all of them after a draw. */
  private settled = 0;
  private results = 0;
  /** What the round's only result says the scores are now. Servers differ on this in a multiple ron. */
  private claimed: number[] | undefined;

  /** A game of another number of players is refused as soon as that shows. */
  constructor(readonly players: Players) {
    this.scores = Array.from({ length: players }, () => STARTING_SCORE[players]);
  }

  /** Takes note that the log shows this many players. */
  seePlayers(shown: Players): void {
    const count = PLAYERS_IN_WORDS[shown];
    if (shown !== this.players) throw new Skip(`${count}-player`, `it is a game of ${count} players`);
  }

  /** A score or a payment for each player. */
  pointsOf(value: unknown, name: string): number[] {
    if (!Array.isArray(value) || (value.length !== 3 && value.length !== CHAIRS))
      throw corrupt(`${name} is not a list of ${PLAYERS_IN_WORDS[this.players]} numbers`);
    if (value.length === 3) this.seePlayers(3);
    for (let seat = 0; seat < value.length; seat++) wholeNumber(value[seat], name, -MAX_POINTS, MAX_POINTS);
    if (value.length === this.players) return value as number[];
    if (value[3] === 0) return value.slice(0, 3) as number[];
    if (this.rounds.length === 0) this.seePlayers(4);
    throw corrupt(`${name} has points for the empty fourth seat`);
  }

  /** `hasOpening`: the log's header was seen, so a first round other than East 1 is no sign of a lost start. */
  startRound(start: RoundStart, hasOpening: boolean): void {
    const round = wholeNumber(start.round, 'the round', 0, 15);
    const honba = wholeNumber(start.honba, 'honba', 0, 255);
    const isFirst = this.rounds.length === 0;
    if (this.rounds.length === MAX_ROUNDS)
      throw new Skip('too-large', `it has more than the limit of ${MAX_ROUNDS} rounds`);
    this.checkClaim();
    const scores = start.scores ?? this.scores;
    if (!scores) throw corrupt('a round starts without scores');
    const atTheStart = round === 0 && honba === 0;
    if (isFirst && !atTheStart && !(hasOpening && start.scores))
      throw new Skip('truncated', 'its start is missing');
    if (isFirst && atTheStart && scores.at(3) === 0 && scores[0] > 0) this.seePlayers(3);
    if (!isFirst && atTheStart) throw secondGame();
    if (round < this.round) throw corrupt('the rounds are out of order');
    const dealer = round % CHAIRS;
    if (dealer === this.players) throw corrupt('the empty fourth seat deals');
    if (start.dealer !== undefined && start.dealer !== dealer) {
      throw corrupt('the dealer does not fit the round: seat 0 must deal first');
    }
    const implied = isFirst ? 0 : (this.total - sum(scores)) / STICK;
    const kyotaku = wholeNumber(start.kyotaku ?? implied, 'kyotaku', 0, 255);
    if (isFirst) this.total = sum(scores) + kyotaku * STICK;
    else if (this.results === 0) throw corrupt('a round has no result');
    else if (kyotaku !== implied || (this.scores && differ(scores, this.scores))) {
      throw corrupt(`the scores of round ${this.rounds.length + 1} do not follow from the round before`);
    }
    // Mortal numbers North rounds like West ones, and its weights expect that.
    const number = Math.min(Math.floor(round / CHAIRS), WEST) * this.players + dealer;
    // Spreading the scores would be slower.
    this.rounds.push(
      this.players === 3
        ? [number, honba, kyotaku, scores[0], scores[1], scores[2]]
        : [number, honba, kyotaku, scores[0], scores[1], scores[2], scores[3]],
    );
    this.scores = scores;
    this.round = round;
    this.results = this.settled = 0;
    this.claimed = undefined;
  }

  payRiichi(who: unknown, name = 'the seat'): void {
    const seat = wholeNumber(who, name, 0, this.players - 1);
    this.requireRound();
    if (this.scores) this.scores[seat] -= STICK;
  }

  /**
   * A win or a draw, by its payments, or else by the scores after it, or else with its points unknown.
   * `winner` is a seat, `DRAW`, or anything else where the log does not say.
   */
  settle(winner: unknown, deltas?: readonly number[], scoresAfter?: number[]): void {
    this.requireRound();
    const seats = winner === DRAW ? -1 : typeof winner === 'number' ? 1 << winner : 0;
    if (this.settled & seats || (this.results > 0 && (winner === DRAW || this.settled === -1))) {
      throw corrupt('a round has the same result twice, or both a win and a draw');
    }
    this.settled |= seats;
    this.claimed = ++this.results === 1 && deltas ? scoresAfter : undefined;
    if (!deltas) this.scores = scoresAfter;
    else for (let seat = 0; this.scores && seat < this.players; seat++) this.scores[seat] += deltas[seat];
  }

  /** The result, checked against the final scores that the log states, with or without leftover sticks. */
  finish(stated?: number[]): GameResult {
    if (this.rounds.length === 0) throw new Skip('empty', 'the game has no rounds');
    if (this.results === 0) throw new Skip('truncated', 'its last round has no result');
    this.checkClaim();
    const scores = this.scores ?? stated;
    if (!scores) throw corrupt('its last round states no payments or scores');
    const leftover = this.total - sum(scores);
    if (leftover < 0 || leftover % STICK !== 0)
      throw corrupt('the final scores do not add up to the points in play');
    const rankByPlayer = ranksOf(scores);
    const finalScores = scores.map((score, seat) => (rankByPlayer[seat] === 0 ? score + leftover : score));
    if (stated && differ(stated, finalScores) && differ(stated, scores)) {
      throw corrupt(
        `it states final scores of ${stated.join(' ')}, but its rounds give ${finalScores.join(' ')}`,
      );
    }
    return { finalScores, rankByPlayer };
  }

  private checkClaim(): void {
    if (this.claimed && this.scores && differ(this.claimed, this.scores)) {
      throw corrupt("a result's scores do not follow from its payments");
    }
  }

  private requireRound(): void {
    if (this.rounds.length === 0) throw new Skip('truncated', 'its start is missing');
  }
}
