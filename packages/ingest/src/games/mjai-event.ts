// One mjai line to its event. JSON.parse spends most of its time making strings of tiles that nobody reads, so
// lines of plain strings, whole numbers and lists are read straight from their bytes. Whatever that reader
// does not accept, a damaged line included, goes to JSON.parse.
import { parseJson } from '@millrace/core/lean';

/** The fields that bear on the points. */
export interface MjaiEvent {
  type?: unknown;
  actor?: unknown;
  bakaze?: unknown;
  kyoku?: unknown;
  honba?: unknown;
  kyotaku?: unknown;
  oya?: unknown;
  scores?: unknown;
  deltas?: unknown;
  names?: unknown;
}

const [SPACE, QUOTE, COMMA, MINUS, ZERO, NINE, COLON, BACKSLASH] = Buffer.from(' ",-09:\\');
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');
const FAILED = -1;
const [MOST_DIGITS, MOST_DEPTH] = [9, 2];

/** Four lists of thirteen tiles take 210 to 370 bytes. */
const HANDS = { least: 200, most: 380 };

/** The strings that we can recognise without making them. The keys come first, and are known by their places. */
const WORDS = [
  ...['type', 'bakaze', 'tehais', 'scores', 'deltas', 'actor', 'kyoku', 'honba', 'kyotaku', 'oya', 'names'],
  ...['start_game', 'start_kyoku', 'hora', 'ryukyoku', 'reach_accepted', 'end_kyoku', 'end_game'],
  ...['nukidora', 'kita'],
  ...['tsumo', 'dahai', 'reach', 'chi', 'pon', 'daiminkan', 'kakan', 'ankan', 'dora', 'E', 'S', 'W', 'N'],
];
const [TYPE, BAKAZE, TEHAIS, SCORES, DELTAS, ACTOR, KYOKU, HONBA, KYOTAKU, OYA, NAMES] = WORDS.keys();

/** A trie of the words: the node that a byte leads to is NEXT[256 * node + byte]. Node 0 leads nowhere. */
const NEXT = new Uint8Array(256 * 256);
const WORD_AT = new Int8Array(256).fill(FAILED);
const ROOT = 1;
let nodes = ROOT;
WORDS.forEach((word, place) => {
  WORD_AT[Buffer.from(word).reduce((node, byte) => (NEXT[256 * node + byte] ||= ++nodes), ROOT)] = place;
});

/** The last string's place in WORDS, or FAILED; the last number; and the length of the last list. */
const last = { word: FAILED, number: 0, length: 0 };

// Each of these takes the place where a piece of JSON starts and returns where it ends, or FAILED.

function stringEnd(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== QUOTE) return FAILED;
  let node = ROOT;
  let byte = bytes[++at];
  for (; byte !== QUOTE && byte >= SPACE && byte !== BACKSLASH; byte = bytes[++at])
    node = NEXT[(node << 8) | byte];
  last.word = WORD_AT[node];
  return byte === QUOTE ? at + 1 : FAILED;
}

const afterSpace = (bytes: Uint8Array, at: number): number => (bytes[at] === SPACE ? at + 1 : at);

function numberEnd(bytes: Uint8Array, at: number): number {
  const isNegative = bytes[at] === MINUS;
  const start = isNegative ? ++at : at;
  let value = 0;
  for (let byte = bytes[at]; byte >= ZERO && byte <= NINE; byte = bytes[++at])
    value = (10 * value + byte - ZERO) | 0;
  last.number = isNegative ? -value | 0 : value;
  return at === start || at - start > (bytes[start] === ZERO ? 1 : MOST_DIGITS) ? FAILED : at;
}

/** A list of three or four numbers, which are put into `points`. */
function pointsEnd(bytes: Uint8Array, at: number, points: number[]): number {
  for (let seat = 0; seat < points.length; seat++) {
    if (seat === 3 && bytes[at] === CLOSE_LIST) {
      points.pop();
      break;
    }
    if (bytes[at] !== (seat === 0 ? OPEN_LIST : COMMA)) return FAILED;
    at = numberEnd(bytes, afterSpace(bytes, at + 1));
    if (at === FAILED) return FAILED;
    points[seat] = last.number;
  }
  return bytes[at] === CLOSE_LIST ? at + 1 : FAILED;
}

function isAt(word: string, bytes: Uint8Array, at: number): boolean {
  for (let i = 0; i < word.length; i++) if (bytes[at + i] !== word.charCodeAt(i)) return false;
  return true;
}

function valueEnd(bytes: Uint8Array, at: number, depth: number): number {
  const first = bytes[at];
  if (first === QUOTE) return stringEnd(bytes, at);
  if (first <= NINE) return numberEnd(bytes, at);
  if (first === OPEN_LIST && depth < MOST_DEPTH) {
    let length = 0;
    if (bytes[at + 1] === CLOSE_LIST) at++;
    else {
      do at = valueEnd(bytes, afterSpace(bytes, at + 1), depth + 1);
      while (++length && at !== FAILED && bytes[at] === COMMA);
    }
    last.length = length;
    return at !== FAILED && bytes[at] === CLOSE_LIST ? at + 1 : FAILED;
  }
  if (isAt('false', bytes, at)) return at + 5;
  return isAt('true', bytes, at) || isAt('null', bytes, at) ? at + 4 : FAILED;
}

/** Starting hands that end their line, as they usually do, are checked only for their brackets and length. */
function areLastHands(bytes: Uint8Array, at: number, end: number): boolean {
  const hasBrackets =
    bytes[at] === OPEN_LIST &&
    bytes[at + 1] === OPEN_LIST &&
    bytes[end - 3] === CLOSE_LIST &&
    bytes[end - 2] === CLOSE_LIST;
  return hasBrackets && end - at >= HANDS.least && end - at <= HANDS.most;
}

function plainEvent(bytes: Uint8Array, at: number, end: number): MjaiEvent | undefined {
  if (bytes[at] !== OPEN_OBJECT) return undefined;
  let type, bakaze, scores, deltas, actor, kyoku, honba, kyotaku, oya;
  do {
    at = stringEnd(bytes, afterSpace(bytes, at + 1));
    if (at === FAILED || bytes[at] !== COLON) return undefined;
    at = afterSpace(bytes, at + 1);
    const key = last.word;
    if (key === FAILED || key >= NAMES) {
      at = valueEnd(bytes, at, 0);
      // The players' names matter only where there are not four.
      if (key === NAMES && last.length !== 4) return undefined;
    } else if (key <= BAKAZE) {
      at = stringEnd(bytes, at);
      if (last.word === FAILED) return undefined;
      if (key === TYPE) type = WORDS[last.word];
      else bakaze = WORDS[last.word];
    } else if (key === TEHAIS) {
      at = areLastHands(bytes, at, end) ? end - 1 : valueEnd(bytes, at, 0);
    } else if (key <= DELTAS) {
      const points = [0, 0, 0, 0];
      at = pointsEnd(bytes, at, points);
      if (key === SCORES) scores = points;
      else deltas = points;
    } else {
      at = numberEnd(bytes, at);
      if (key === ACTOR) actor = last.number;
      else if (key === KYOKU) kyoku = last.number;
      else if (key === HONBA) honba = last.number;
      else if (key === KYOTAKU) kyotaku = last.number;
      else if (key === OYA) oya = last.number;
    }
  } while (at !== FAILED && bytes[at] === COMMA);
  if (at !== end - 1 || bytes[at] !== CLOSE_OBJECT) return undefined;
  return { type, bakaze, scores, deltas, actor, kyoku, honba, kyotaku, oya };
}

/** `undefined` if the bytes from `at` to `end` are not a JSON object with a type. */
export function parseEvent(bytes: Buffer, at: number, end: number): MjaiEvent | undefined {
  // Nothing that we read lies outside ASCII, so a character per byte will do.
  const event =
    plainEvent(bytes, at, end) ??
    (parseJson(bytes.toString('latin1', at, end)) as MjaiEvent | null | undefined);
  return typeof event?.type === 'string' ? event : undefined;
}
