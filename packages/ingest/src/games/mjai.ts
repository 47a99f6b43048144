// mjai logs: one JSON event a line. Only about one line in thirty moves points. The others are checked by a
// regular expression, which takes a tenth of the time of JSON.parse and still catches a damaged line.
import { parseJson, SEATS } from '@millrace/core/internal';
import { Skip } from '../skip.js';
import {
  corrupt,
  type GameLog,
  pointsOf,
  Scorekeeper,
  seatOf,
  secondGame,
  threePlayer,
  wholeNumber,
} from './scorekeeper.js';

const TILE = String.raw`"[\w?][\w]?r?"`;
const COMPACT = String.raw`\{"type":"(?:tsumo","actor":\d,"pai":${TILE}|dahai","actor":\d,"pai":${TILE},"tsumogiri":(?:false|true))\}`;
const VALUE = String.raw`(?:"[\w?]{0,32}"|\d|true|false|null)`;
const FIELD = String.raw`"(?!type")\w{1,32}": ?(?:${VALUE}|\[(?:${VALUE}(?:, ?${VALUE}){0,3})?\])`;
const PLAY = 'tsumo|dahai|chi|pon|daiminkan|kakan|ankan|dora|reach|end_kyoku|none';
const FLAT = String.raw`\{(?:${FIELD}, ?){0,8}"type": ?"(?:${PLAY})"(?:, ?${FIELD}){0,8}\}`;
/** A run of lines that are valid JSON and move no points. Any other line goes to JSON.parse. */
const ROUTINE_LINES = new RegExp(`(?:(?:${COMPACT}|${FLAT})\\n){1,256}`, 'y');

const WINDS: readonly unknown[] = ['E', 'S', 'W', 'N'];

type Event = Record<string, unknown>;

const BLANK: Event = { type: 'none' };

function optionalPoints(event: Event, name: string): number[] | undefined {
  return event[name] == null ? undefined : pointsOf(event[name], name);
}

class MjaiReader {
  private readonly keeper = new Scorekeeper();
  private hasOpening = false;
  private ending: GameLog['ending'] | undefined;

  take(event: Event): void {
    const { keeper } = this;
    switch (event.type) {
      case 'start_game':
        if (this.ending || keeper.rounds.length > 0) throw secondGame();
        if (Array.isArray(event.names) && event.names.length === SEATS - 1) throw threePlayer();
        this.hasOpening = true;
        return;
      case 'start_kyoku':
        if (this.ending) throw secondGame();
        if (Array.isArray(event.tehais) && event.tehais.length === SEATS - 1) throw threePlayer();
        if (!WINDS.includes(event.bakaze)) throw corrupt('bakaze is not E, S, W or N');
        return keeper.startRound(
          {
            round: WINDS.indexOf(event.bakaze) * SEATS + wholeNumber(event.kyoku, 'kyoku', 1, SEATS) - 1,
            honba: event.honba,
            kyotaku: event.kyotaku,
            scores: optionalPoints(event, 'scores'),
            dealer: event.oya ?? undefined,
          },
          this.hasOpening,
        );
      case 'reach_accepted':
        // Some servers repeat the payment in `deltas`. It is one payment.
        return keeper.payRiichi(seatOf(event.actor, 'actor'));
      case 'hora':
      case 'ryukyoku':
        if (this.ending) throw secondGame();
        return keeper.settle(optionalPoints(event, 'deltas'), optionalPoints(event, 'scores'));
      case 'end_game':
        this.ending ??= keeper.finish(optionalPoints(event, 'scores'));
        return;
      case 'nukidora':
      case 'kita':
        throw threePlayer();
      case 'error':
        this.ending ??= new Skip('truncated', 'the game was aborted with an error');
    }
  }

  get log(): GameLog {
    return {
      rounds: this.keeper.rounds,
      ending: this.ending ?? new Skip('truncated', 'it has no end_game event'),
    };
  }
}

/** `text` has LF line ends. */
export function readMjai(text: string): GameLog {
  const reader = new MjaiReader();
  for (let at = 0; at < text.length;) {
    ROUTINE_LINES.lastIndex = at;
    if (ROUTINE_LINES.test(text)) at = ROUTINE_LINES.lastIndex;
    const newline = text.indexOf('\n', at);
    const end = newline < 0 ? text.length : newline;
    const line = text.slice(at, end);
    const event = (line.trim() ? parseJson(line) : BLANK) as Event | null | undefined;
    try {
      if (typeof event?.type === 'string') reader.take(event);
      // A last line that breaks off belongs to a log that is cut short or still being written.
      else if (newline >= 0 || !(reader.log.ending instanceof Skip)) {
        throw corrupt('it is not a JSON object with a "type"');
      }
    } catch (error) {
      if (error instanceof Skip) error.message = `line ${lineAt(text, at)}: ${error.message}`;
      throw error;
    }
    at = end + 1;
  }
  return reader.log;
}

function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
