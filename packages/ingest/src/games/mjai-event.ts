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

/** Different for each of the words below. */
const slotOf = (length: number, first: number, last: number): number =>
  (length * 1 + first * 15 + last) & 255;

/** The strings that we can hand out without making them. */
const KNOWN = Array.from({ length: 256 }, () => '');
for (const word of [
  ...['type', 'actor', 'bakaze', 'kyoku', 'honba', 'kyotaku', 'oya', 'scores', 'deltas', 'tehais'],
  ...[
    'start_kyoku',
    'hora',
    'ryukyoku',
    'reach_accepted',
    'end_kyoku',
    'end_game',
    'tsumo',
    'dahai',
    'reach',
  ],
  ...['chi', 'pon', 'daiminkan', 'kakan', 'ankan', 'dora', 'E', 'S', 'W', 'N'],
]) {
  KNOWN[slotOf(word.length, word.charCodeAt(0), word.charCodeAt(word.length - 1))] = word;
}

function isAt(word: string, bytes: Uint8Array, at: number): boolean {
  for (let i = 0; i < word.length; i++) if (bytes[at + i] !== word.charCodeAt(i)) return false;
  return true;
}

function knownWord(bytes: Uint8Array, from: number, to: number): string | undefined {
  const word = KNOWN[slotOf(to - from, bytes[from], bytes[to - 1])];
  return to > from && word.length === to - from && isAt(word, bytes, from) ? word : undefined;
}

// Each of these takes the place where a piece of JSON starts and returns where it ends, or FAILED.

function stringEnd(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== QUOTE) return FAILED;
  let byte = bytes[++at];
  while (byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH) byte = bytes[++at];
  return byte === QUOTE ? at + 1 : FAILED;
}

const afterSpace = (bytes: Uint8Array, at: number): number => (bytes[at] === SPACE ? at + 1 : at);

/** With `numbers`, the value must be a number or a list of them, and they are appended to it. */
function valueEnd(bytes: Uint8Array, at: number, numbers: number[] | undefined, depth: number): number {
  const first = bytes[at];
  if (first === MINUS || (first >= ZERO && first <= NINE)) {
    const start = first === MINUS ? ++at : at;
    let value = 0;
    for (; bytes[at] >= ZERO && bytes[at] <= NINE; at++) value = (10 * value + bytes[at] - ZERO) | 0;
    numbers?.push(first === MINUS ? 0 - value : value);
    return at === start || at - start > (bytes[start] === ZERO ? 1 : MOST_DIGITS) ? FAILED : at;
  }
  if (numbers && (first !== OPEN_LIST || depth > 0)) return FAILED;
  if (first === QUOTE) return stringEnd(bytes, at);
  if (first === OPEN_LIST && depth < MOST_DEPTH) {
    if (bytes[at + 1] === CLOSE_LIST) return at + 2;
    do {
      at = afterSpace(bytes, at + 1);
      at = !numbers && bytes[at] === QUOTE ? stringEnd(bytes, at) : valueEnd(bytes, at, numbers, depth + 1);
    } while (at !== FAILED && bytes[at] === COMMA);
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
  const none = undefined;
  const event: MjaiEvent = {
    type: none,
    actor: none,
    bakaze: none,
    kyoku: none,
    honba: none,
    kyotaku: none,
    oya: none,
    scores: none,
    deltas: none,
  };
  do {
    const keyStart = afterSpace(bytes, at + 1);
    const keyEnd = stringEnd(bytes, keyStart);
    if (keyEnd === FAILED || bytes[keyEnd] !== COLON) return undefined;
    const key = knownWord(bytes, keyStart + 1, keyEnd - 1);
    const start = afterSpace(bytes, keyEnd + 1);
    if (key === 'type' || key === 'bakaze') {
      at = stringEnd(bytes, start);
      const word = at === FAILED ? undefined : knownWord(bytes, start + 1, at - 1);
      if (word === undefined) return undefined;
      if (key === 'type') event.type = word;
      else event.bakaze = word;
    } else if (key === 'tehais') {
      at = areLastHands(bytes, start, end) ? end - 1 : valueEnd(bytes, start, undefined, 0);
    } else {
      const numbers = key === undefined ? undefined : [];
      at = valueEnd(bytes, start, numbers, 0);
      const value = bytes[start] === OPEN_LIST ? numbers : numbers?.[0];
      if (key === 'actor') event.actor = value;
      else if (key === 'kyoku') event.kyoku = value;
      else if (key === 'honba') event.honba = value;
      else if (key === 'kyotaku') event.kyotaku = value;
      else if (key === 'oya') event.oya = value;
      else if (key === 'scores') event.scores = value;
      else if (key === 'deltas') event.deltas = value;
    }
  } while (at !== FAILED && bytes[at] === COMMA);
  return at === end - 1 && bytes[at] === CLOSE_OBJECT ? event : undefined;
}

/** `undefined` if the bytes from `at` to `end` are not a JSON object with a type. */
export function parseEvent(bytes: Buffer, at: number, end: number): MjaiEvent | undefined {
  // Nothing that we read lies outside ASCII, so a character per byte will do.
  const event =
    plainEvent(bytes, at, end) ??
    (parseJson(bytes.toString('latin1', at, end)) as MjaiEvent | null | undefined);
  return typeof event?.type === 'string' ? event : undefined;
}
