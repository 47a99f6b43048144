// mjai logs, one JSON event a line, in the dialects of Mortal, gimite's server and akochan, and those for three players.
import type { Players } from '@millrace/core';
import { Fingerprint } from '../fingerprint.js';
import { Skip } from '../skip.js';
import { type MjaiEvent, parseEvent } from './mjai-event.js';
import { skipTurns } from './mjai-turns.js';
import { CHAIRS, corrupt, DRAW, type GameLog, Scorekeeper, secondGame, wholeNumber } from './scorekeeper.js';

const [TAB, RETURN, NEWLINE, SPACE, OPEN_LIST] = Buffer.from('\t\r\n [');
const TO_THE_FIRST_HAND = 200;
const WINDS: readonly unknown[] = ['E', 'S', 'W', 'N'];

function windOf(bakaze: unknown): number {
  const wind = WINDS.indexOf(bakaze);
  if (wind < 0) throw corrupt('bakaze is not E, S, W or N');
  return wind;
}

class MjaiReader {
  private hasOpening = false;
  private hasThreeNames = false;
  private ending: GameLog['ending'] | undefined;

  constructor(private readonly keeper: Scorekeeper) {}

  take(event: MjaiEvent): void {
    const { keeper } = this;
    switch (event.type) {
      case 'start_game':
        if (this.ending || keeper.rounds.length > 0) throw secondGame();
        this.hasThreeNames = Array.isArray(event.names) && event.names.length === 3;
        if (this.hasThreeNames) keeper.seePlayers(3);
        this.hasOpening = true;
        return;
      case 'start_kyoku':
        if (this.ending) throw this.ending instanceof Skip ? this.ending : secondGame();
        // Without scores to show it, only its names can say that a game has three players.
        if (event.scores == null && keeper.rounds.length === 0 && !this.hasThreeNames) keeper.seePlayers(4);
        return keeper.startRound(
          {
            round: windOf(event.bakaze) * CHAIRS + wholeNumber(event.kyoku, 'kyoku', 1, CHAIRS) - 1,
            honba: event.honba,
            kyotaku: event.kyotaku,
            scores: this.optionalPoints(event.scores, 'scores'),
            dealer: event.oya ?? undefined,
          },
          this.hasOpening,
        );
      case 'reach_accepted':
        // Some servers repeat the payment in `deltas`. It is one payment.
        return keeper.payRiichi(event.actor, 'actor');
      case 'hora':
      case 'ryukyoku':
        if (this.ending) throw this.ending instanceof Skip ? this.ending : secondGame();
        return keeper.settle(
          event.type === 'hora' ? event.actor : DRAW,
          this.optionalPoints(event.deltas, 'deltas'),
          this.optionalPoints(event.scores, 'scores'),
        );
      case 'end_game':
        this.ending ??= keeper.finish(this.optionalPoints(event.scores, 'scores'));
        return;
      case 'nukidora':
      case 'kita':
        return keeper.seePlayers(3);
      case 'error':
        this.ending ??= new Skip('truncated', 'the game was aborted with an error');
    }
  }

  get isFinished(): boolean {
    return this.ending !== undefined && !(this.ending instanceof Skip);
  }

  logWith(fingerprint: bigint): GameLog {
    const ending = this.ending ?? new Skip('truncated', 'it has no end_game event');
    return { format: 'mjai', fingerprint, rounds: this.keeper.rounds, ending };
  }

  private optionalPoints(value: unknown, name: string): number[] | undefined {
    return value == null ? undefined : this.keeper.pointsOf(value, name);
  }
}

const isBlank = (byte: number): boolean => byte === SPACE || (byte <= RETURN && byte >= TAB);

export function readMjai(bytes: Buffer, players: Players): GameLog {
  const reader = new MjaiReader(new Scorekeeper(players));
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const lineEnd = bytes.includes(NEWLINE) ? NEWLINE : RETURN;
  // The players, the deals, the calls and the results tell one log from another.
  const fingerprint = new Fingerprint();
  for (let next = 0; next < bytes.length;) {
    let start = skipTurns(view, next);
    let end = bytes.indexOf(lineEnd, start);
    const isUnended = end < 0;
    if (isUnended) end = bytes.length;
    next = end + 1;
    while (start < end && isBlank(bytes[start])) start++;
    while (start < end && isBlank(bytes[end - 1])) end--;
    if (start === end) continue;
    const event = parseEvent(bytes, start, end);
    const telling = event?.type === 'start_kyoku' ? Math.min(end, start + TO_THE_FIRST_HAND) : end;
    if (event?.type !== 'tsumo' && event?.type !== 'dahai') fingerprint.add(view, start, telling);
    try {
      if (event) reader.take(event);
      // A last line that breaks off belongs to a log that is cut short or still being written.
      else if (!isUnended || reader.isFinished)
        throw corrupt(
          bytes[start] === OPEN_LIST
            ? 'it is a list, where each line must be one event'
            : 'it is not a JSON object with a "type"',
        );
    } catch (error) {
      const line = bytes.subarray(0, start).reduce((count, byte) => count + Number(byte === lineEnd), 1);
      if (error instanceof Skip) error.message = `line ${line}: ${error.message}`;
      throw error;
    }
  }
  return reader.logWith(fingerprint.value);
}
