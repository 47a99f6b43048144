// One log's bytes to its game, in whichever of the three formats it is. File names say nothing reliable.
import { crc32 } from 'node:zlib';
import type { Game, GameResult, Rounds } from '@millrace/core';
import { UserError } from '@millrace/core';
import { keyOf } from '../conversion/key-set.js';
import { type Item, loadItem } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { listFiles } from '../inputs/list-files.js';
import { Skip, type Skipped } from '../skip.js';
import { readMjai } from './mjai.js';
import type { GameLog } from './scorekeeper.js';
import { readTenhouJson } from './tenhou-json.js';
import { readTenhouXml } from './tenhou-xml.js';

const SOUTH_4 = 7;
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

/** A character per byte, with LF line ends. Two of the formats matter to us only in their ASCII. */
function asLines(bytes: Buffer): string {
  const text = bytes.toString('latin1').replace(BYTE_ORDER_MARK, '').trimEnd();
  return text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
}

function readLog(text: string): GameLog {
  if (text === '') throw new Skip('empty', 'the file is empty');
  if (/^\s*</.test(text) && text.includes('<mjloggm')) return readTenhouXml(text);
  if (/^(PK\x03\x04|7z\xbc|Rar!|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd)/.test(text)) {
    throw new Skip(
      'unrelated',
      'it is an archive inside another, or not a .zip, .tar or .tar.gz: unpack it first',
    );
  }
  if (/"type"\s*:\s*"start_(game|kyoku)"/.test(text)) return readMjai(text);
  if (/^\s*\{/.test(text) && /"log"\s*:/.test(text))
    return readTenhouJson(Buffer.from(text, 'latin1').toString());
  throw new Skip('unrelated', 'it is not an mjai, Tenhou XML or tenhou.net/6 log in UTF-8');
}

/**
 * Equal for logs with the same text, apart from compression, line ends and blank lines. The scoreboard
 * alone would merge short games that really happened twice. A CRC stands in for most of the text, as a
 * cryptographic hash of it all would take a third as long as gunzipping it.
 */
function fingerprintOf(text: string, rounds: Rounds): bigint {
  const lines = (text.includes('\n\n') ? text.replace(/\n{2,}/g, '\n') : text).trimStart();
  return keyOf(`${crc32(Buffer.from(lines, 'latin1'))} ${rounds.join()} ${lines.slice(0, 2048)}`);
}

export interface ReadGame extends Game {
  readonly fingerprint: bigint;
}

/** Runs `read`, turning a `Skip` into a value. */
function orSkipped<T>(item: Item, read: (text: string) => T): T | Skipped {
  try {
    return read(asLines(loadItem(item)));
  } catch (error) {
    if (error instanceof Skip) return error.of(item.source);
    throw error;
  }
}

export function readGame(item: Item, keepEastOnly: boolean): ReadGame | Skipped {
  return orSkipped(item, (text) => {
    const { rounds, ending, eastOnly } = readLog(text);
    if (ending instanceof Skip) throw ending;
    const endsEarly =
      rounds[rounds.length - 1][0] < SOUTH_4 && ending.finalScores.every((score) => score >= 0);
    if (!keepEastOnly && (eastOnly ?? endsEarly)) {
      throw new Skip('east-only', 'it is an East-only game, which --east-only would keep');
    }
    return { source: item.source, rounds, ...ending, fingerprint: fingerprintOf(text, rounds) };
  });
}

/** A game that may still be going on. */
export interface GameSoFar extends Partial<GameResult> {
  readonly source: string;
  readonly rounds: Rounds;
}

/** Reads finished and unfinished games, in order. Anything else is an error. */
export async function* readGamesSoFar(inputs: readonly string[]): AsyncGenerator<GameSoFar> {
  for await (const chunk of chunksOf(await listFiles(inputs))) {
    for (const { item } of chunk) {
      const game = orSkipped(item, (text) => {
        const { rounds, ending } = readLog(text);
        if (rounds.length === 0) throw new Skip('empty', 'no round has started');
        return { source: item.source, rounds, ...(ending instanceof Skip ? {} : ending) };
      });
      if ('reason' in game)
        throw new UserError(`${game.source} cannot be used (${game.reason}): ${game.detail}.`);
      yield game;
    }
  }
}
