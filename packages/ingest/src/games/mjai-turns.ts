// Nineteen mjai lines in twenty are draws and discards, which move no points:
//   {"type":"tsumo","actor":0,"pai":"5mr"}
//   {"type":"dahai","actor":0,"pai":"E","tsumogiri":false}
// They are checked in the bytes, eight at a time by reading them as one double, and without a branch on the
// tile or the flag, which are random. That takes half the time of a regular expression.
// Only the seat and the tile go unchecked.

const eight = (text: string): number => Buffer.from(text).readDoubleLE();
const four = (text: string): number => Buffer.from(text).readInt32LE();

const TYPE = eight('{"type":');
const DRAW = eight('"tsumo",');
const DISCARD = eight('"dahai",');
const ACTOR = eight('"actor":');
const PAI = eight(',"pai":"');
const FLAG = eight('","tsumo');
const FALSE_START = eight('giri":fa');
const FALSE_END = four('lse}');
const TRUE_START = eight('giri":tr');
const TRUE_END = four('rue}');
const QUOTE = 0x22;
const RED = 0x72;
const CLOSE = 0x7d;
const RETURN = 0x0d;
const NEWLINE = 0x0a;
const LONGEST_LINE = 64;

/** Where the draws and discards that start at `at` end. Any other line stops it, a damaged one too. */
export function skipTurns(bytes: DataView, at: number): number {
  for (const last = bytes.byteLength - LONGEST_LINE; at < last;) {
    if (bytes.getFloat64(at, true) !== TYPE || bytes.getFloat64(at + 16, true) !== ACTOR) break;
    if (bytes.getFloat64(at + 25, true) !== PAI) break;
    const kind = bytes.getFloat64(at + 8, true);
    // The quote after a tile of one, two or three characters.
    let end = at + 35 - +(bytes.getUint8(at + 34) === QUOTE) + +(bytes.getUint8(at + 35) === RED);
    if (kind === DRAW) {
      if (bytes.getUint8(end) !== QUOTE || bytes.getUint8(end + 1) !== CLOSE) break;
      end += 2;
    } else {
      if (kind !== DISCARD || bytes.getFloat64(end, true) !== FLAG) break;
      const start = bytes.getFloat64(end + 8, true);
      const isFalse = +(start === FALSE_START) & +(bytes.getInt32(end + 16, true) === FALSE_END);
      const isTrue = +(start === TRUE_START) & +(bytes.getInt32(end + 15, true) === TRUE_END);
      if ((isFalse | isTrue) === 0) break;
      end += 19 + isFalse;
    }
    if (bytes.getUint8(end) === RETURN) end++;
    if (bytes.getUint8(end) !== NEWLINE) break;
    at = end + 1;
  }
  return at;
}
