// tenhou.net/6 JSON: one object whose `log` has an array per round, or one such object per line.
import type { Players } from '@millrace/core';
import { parseJson } from '@millrace/core/lean';
import { fingerprintOf } from '../fingerprint.js';
import { Skip } from '../skip.js';
import { corrupt, DRAW, type GameLog, Scorekeeper, secondGame } from './scorekeeper.js';
import { fromPairs } from './tenhou-xml.js';

export const WIN = '和了';
const TRIPLE_RON = '三家和了';
/** Some converters leave out the three lists of the empty seat. */
const [RESULT_AT, RESULT_WITHOUT_FOURTH_SEAT] = [16, 13];
const discardsAt = (seat: number): number => 6 + 3 * seat;

interface Piece {
  readonly log: unknown[][][];
  readonly rule?: { readonly disp?: unknown } | null;
  readonly sc?: unknown;
}

function asPiece(json: unknown): Piece {
  const { log } = (json ?? {}) as { log?: unknown };
  const isRound = (entry: unknown): boolean => Array.isArray(entry) && entry.every(Array.isArray);
  if (Array.isArray(log) && log.every(isRound)) return json as Piece;
  // tensoul answers with {"is_error": false, "log": {...}}.
  if (Array.isArray((log as Partial<Piece> | null | undefined)?.log)) return asPiece(log);
  throw new Skip('unrelated', 'its "log" is not a list of tenhou.net/6 rounds');
}

function piecesOf(text: string): Piece[] {
  const whole = parseJson(text);
  if (whole !== undefined) return [asPiece(whole)];
  const lines = text.split('\n').filter((line) => line.trim());
  return lines.map((line) => {
    const json = parseJson(line);
    if (json !== undefined) return asPiece(json);
    if (text.indexOf('"log"') !== text.lastIndexOf('"log"') && /\}\s*\{/.test(text)) throw secondGame();
    throw new Skip(text.endsWith('}') ? 'corrupt' : 'truncated', 'it is not valid JSON');
  });
}

function playRound(keeper: Scorekeeper, entry: readonly unknown[][]): void {
  const [round, honba, kyotaku] = entry.at(0) ?? [];
  keeper.startRound({ round, honba, kyotaku, scores: keeper.pointsOf(entry[1], 'the scores') }, false);
  const isShort = keeper.players === 3 && entry.length === RESULT_WITHOUT_FOURTH_SEAT + 1;
  const [label, ...details] = entry.at(isShort ? RESULT_WITHOUT_FOURTH_SEAT : RESULT_AT) ?? [];
  if (label === undefined) return;
  // A win lists payments and [winner, payer, ...] for each winner.
  const wins = label === WIN ? details.filter((_, i) => i % 2 === 1) : [];
  const paysRon = (seat: number): boolean =>
    wins.some((win) => Array.isArray(win) && win[0] !== seat && win[1] === seat);
  for (let seat = 0; seat < keeper.players; seat++) {
    const discards = entry[discardsAt(seat)];
    const declaredAt = discards.findIndex(
      (discard) => typeof discard === 'string' && discard.startsWith('r'),
    );
    // A riichi whose own discard is won on costs nothing.
    if (declaredAt >= 0 && !(declaredAt === discards.length - 1 && paysRon(seat))) keeper.payRiichi(seat);
  }
  // A triple ron names no payer, so only the next round's scores tell whether a last riichi was paid.
  if (label === TRIPLE_RON) return keeper.settle(DRAW);
  if (label === WIN && wins.length === 0) throw corrupt('a win has no payments');
  if (label !== WIN) return keeper.settle(DRAW, keeper.pointsOf(details[0] ?? [0, 0, 0, 0], 'the payments'));
  wins.forEach((win, i) =>
    keeper.settle(Array.isArray(win) && win[0], keeper.pointsOf(details[2 * i], 'the payments')),
  );
}

export function readTenhouJson(text: string, players: Players): GameLog {
  const pieces = piecesOf(text);
  const shown = pieces[0].rule?.disp;
  const rules = typeof shown === 'string' ? shown : '';
  const keeper = new Scorekeeper(players);
  if (/三|3-Player/.test(rules)) keeper.seePlayers(3);
  for (const entry of pieces.flatMap(({ log }) => log)) playRound(keeper, entry);
  const stated = pieces.at(-1)?.sc;
  return {
    format: 'json',
    fingerprint: fingerprintOf(text.replace(/\s/g, '')),
    rounds: keeper.rounds,
    ending:
      Array.isArray(stated) && stated.length > 0
        ? keeper.finish(keeper.pointsOf(fromPairs(stated, 0), 'sc'))
        : new Skip('truncated', 'it has no final scores (sc), so it is an excerpt'),
    eastOnly: /南|South/.test(rules) ? false : /東|East/.test(rules) ? true : undefined,
  };
}
