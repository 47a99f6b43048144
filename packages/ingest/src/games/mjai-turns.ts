// Nineteen mjai lines in twenty are draws and discards, which move no points:
//   {"type":"tsumo","actor":0,"pai":"5mr"}
//   {"type":"dahai","actor":0,"pai":"E","tsumogiri":false}
// They are checked in the bytes, eight at a time by reading them as one double, and without a branch on the
// tile or the flag, which are random. That takes half the time of a regular expression.
// Only the seat and the tile go unchecked.

const eight = (text: string): number => Buffer.from(text).readDoubleLE();

const TYPE = eight('{"type":');
const DRAW = eight('"tsumo",');
const DISCARD = eight('"dahai",');
const ACTOR = eight('"actor":');
const PAI = eight(',"pai":"');
const FLAG = eight('","tsumo');
const FLAG_END = eight('mogiri":');
const [FALSE, TRUE] = [eight('":false}'), eight('i":true}')];
const [QUOTE, RED, F, RETURN, NEWLINE] = Buffer.from('"rf\r\n');
const DRAW_END = Buffer.from('"}').readUInt16LE();
const LONGEST_LINE = 64;

/** Where the draws and discards that start at `at` end. Any other line stops it, a damaged one too. */
export function skipTurns(bytes: DataView, at: number): number {
  for (const last = bytes.byteLength - LONGEST_LINE; at < last;) {
    if (bytes.getFloat64(at, true) !== TYPE || bytes.getFloat64(at + 16, true) !== ACTOR) break;
    if (bytes.getFloat64(at + 25, true) !== PAI) break;
    const kind = bytes.getFloat64(at + 8, true);
    // The quote after a tile of one, two or three characters.
    const tile = bytes.getUint16(at + 34, true);
    let end = (at + 35 - +((tile & 255) === QUOTE) + +(tile >> 8 === RED)) | 0;
    if (kind === DRAW) {
      if (bytes.getUint16(end, true) !== DRAW_END) break;
      end += 2;
    } else {
      if (kind !== DISCARD || bytes.getFloat64(end, true) !== FLAG) break;
      if (bytes.getFloat64(end + 6, true) !== FLAG_END) break;
      end += 19 + +(bytes.getUint8(end + 14) === F);
      const flag = bytes.getFloat64(end - 8, true);
      if ((+(flag === FALSE) | +(flag === TRUE)) === 0) break;
    }
    const after = bytes.getUint8(end);
    if (after !== NEWLINE && (after !== RETURN || bytes.getUint8(++end) !== NEWLINE)) break;
    at = end + 1;
  }
  return at;
}
