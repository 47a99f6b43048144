// One log's bytes to its game, in whichever of the three formats it is. File names say nothing reliable.
import { type Item, loadItem } from '../inputs/item.js';
import { Skip } from '../skip.js';
import { readMjai } from './mjai.js';
import type { GameLog } from './scorekeeper.js';
import { readTenhouJson } from './tenhou-json.js';
import { readTenhouXml } from './tenhou-xml.js';

const BYTE_ORDER_MARK = '\xef\xbb\xbf';
const MJAI_START = /"type"\s*:\s*"start_(game|kyoku)"/;
const ARCHIVE_STARTS = ['PK\x03\x04', '7z\xbc', 'Rar!', 'BZh', '\xfd7zXZ', '\x28\xb5\x2f\xfd'];

function parseLog(bytes: Buffer): GameLog {
  const head = bytes.toString('latin1', 0, 128);
  if (ARCHIVE_STARTS.some((start) => head.startsWith(start))) {
    throw new Skip(
      'unrelated',
      'it is an archive inside another, or not a .zip, .tar or .tar.gz: unpack it first',
    );
  }
  const asMjai = (): GameLog =>
    readMjai(head.startsWith(BYTE_ORDER_MARK) ? bytes.subarray(BYTE_ORDER_MARK.length) : bytes);
  if (MJAI_START.test(head)) return asMjai();
  const text = new TextDecoder().decode(bytes).trim();
  if (text === '') throw new Skip('empty', 'the file is empty');
  if (text.startsWith('<') && text.includes('<mjloggm')) return readTenhouXml(text);
  if (MJAI_START.test(text)) return asMjai();
  if (text.startsWith('{') && /"log"\s*:/.test(text)) return readTenhouJson(text);
  if (/^(\xff\xfe|\xfe\xff)/.test(head)) throw new Skip('unrelated', 'it is UTF-16 text: save it as UTF-8');
  throw new Skip('unrelated', 'it is not an mjai, Tenhou XML or tenhou.net/6 log in UTF-8');
}

export function readLog(item: Item): GameLog | Skip {
  try {
    return parseLog(loadItem(item));
  } catch (error) {
    if (error instanceof Skip) return error;
    throw new Error(
      `Reading ${item.source} failed: ${error instanceof Error ? error.stack : String(error)}`,
      { cause: error },
    );
  }
}
