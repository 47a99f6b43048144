// One log's bytes to its game, in whichever of the three formats it is. File names say nothing reliable.
import type { Players } from '@millrace/core';
import { decodeText, notInEncoding, parseJson } from '@millrace/core/lean';
import { type Item, loadItem } from '../inputs/item.js';
import { Skip } from '../skip.js';
import { readMjai } from './mjai.js';
import { otherContent, otherFormat } from './other-files.js';
import type { GameLog } from './scorekeeper.js';
import { readTenhouJson, WIN } from './tenhou-json.js';
import { readTenhouXml } from './tenhou-xml.js';

const BYTE_ORDER_MARK = '\xef\xbb\xbf';
const MJAI_START = /"type"\s*:\s*"start_(game|kyoku)"/;
const LIST_START = /^(\xef\xbb\xbf)?\s*\[/;

function decoded(bytes: Buffer, encoding?: string): string {
  try {
    return decodeText('it', bytes, encoding);
  } catch {
    throw new Skip('unrelated', `it ${notInEncoding(encoding)}`);
  }
}

/** Some tools save a game's events as one JSON list. */
function readEventList(text: string, players: Players): GameLog {
  const events = parseJson(text);
  if (!Array.isArray(events))
    throw new Skip(
      text.endsWith(']') ? 'corrupt' : 'truncated',
      'it starts as a list of events, but is not valid JSON',
    );
  return readMjai(Buffer.from(events.map((event) => `${JSON.stringify(event)}\n`).join('')), players);
}

function parseLog(stored: Buffer, players: Players, encoding?: string): GameLog {
  let head = stored.toString('latin1', 0, 128);
  const other = otherFormat(head);
  if (other) throw other;
  const bytes = encoding ? Buffer.from(decoded(stored, encoding)) : stored;
  if (encoding) head = bytes.toString('latin1', 0, 128);
  const asMjai = (): GameLog =>
    readMjai(head.startsWith(BYTE_ORDER_MARK) ? bytes.subarray(BYTE_ORDER_MARK.length) : bytes, players);
  if (MJAI_START.test(head) && !LIST_START.test(head)) return asMjai();
  // Bytes that are not UTF-8 in a player's name or a cut-off character harm nothing.
  const text = new TextDecoder().decode(bytes).trim();
  if (text === '') throw new Skip('empty', 'the file is empty');
  if (text.startsWith('<') && text.includes('<mjloggm')) return readTenhouXml(text, players);
  if (MJAI_START.test(text)) return text.startsWith('[') ? readEventList(text, players) : asMjai();
  if (text.startsWith('{') && /"log"\s*:/.test(text)) {
    // Its results and rules are named in Japanese, and a win that could not be read would pass for a draw.
    if (text.endsWith('}') && text.includes('\ufffd') && !text.includes(WIN)) decoded(bytes);
    return readTenhouJson(text, players);
  }
  throw otherContent(text, encoding);
}

export function readLog(item: Item, players: Players, encoding?: string): GameLog | Skip {
  try {
    return parseLog(loadItem(item), players, encoding);
  } catch (error) {
    if (error instanceof Skip) return error;
    throw new Error(
      `Reading ${item.source} failed: ${error instanceof Error ? error.stack : String(error)}`,
      { cause: error },
    );
  }
}
