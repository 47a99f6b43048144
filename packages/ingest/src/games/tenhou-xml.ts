// Tenhou's XML logs (mjlog): a flat list of tags, with scores in hundreds. They are scanned, not parsed, as
// an XML parser would spend nearly all its time on the thousand tags that are draws and discards.
import type { Players } from '@millrace/core';
import { fingerprintOf } from '../fingerprint.js';
import { Skip } from '../skip.js';
import { corrupt, DRAW, type GameLog, Scorekeeper, secondGame } from './scorekeeper.js';

const [THREE_PLAYER_BIT, FULL_LENGTH_BIT] = [0x10, 0x08];

/** Draws and discards, and then one other tag. */
const TAG = /(?:\s*<[D-GT-Wd-g]\d{0,3} ?\/>){0,256}\s*(?:<!--[^]*?-->|<([/?]?\w+)(?!\w)([^<>]*)>)/y;

function attribute(attributes: string, name: string): string | undefined {
  return new RegExp(`\\s${name}\\s*=\\s*["']([^"']*)`).exec(attributes)?.[1];
}

function numbers(attributes: string, name: string): number[] {
  return (attribute(attributes, name) ?? '').split(',').map((part) => (part.trim() ? Number(part) : NaN));
}

/** One member of each of the first four pairs. Games with chips have more pairs. */
export function fromPairs<T>(values: readonly T[], member: 0 | 1): T[] {
  return values.slice(0, 8).filter((_, i) => i % 2 === member);
}

export function readTenhouXml(text: string, players: Players): GameLog {
  const keeper = new Scorekeeper(players);
  const inPoints = (hundreds: number[], name: string): number[] =>
    keeper.pointsOf(
      hundreds.map((score) => score * 100),
      name,
    );
  let eastOnly: boolean | undefined;
  let ending: GameLog['ending'] = new Skip('truncated', 'it has no final scores (owari)');
  let isClosed = false;
  let at = 0;
  for (TAG.lastIndex = 0; ; at = TAG.lastIndex) {
    const tag = TAG.exec(text);
    if (!tag) break;
    const [, name, attributes] = tag;
    const isOver = !(ending instanceof Skip);
    if (name === 'GO') {
      if (keeper.rounds.length > 0) throw secondGame();
      const [type] = numbers(attributes, 'type');
      if (!Number.isInteger(type)) throw corrupt('the GO tag has no type');
      keeper.seePlayers(type & THREE_PLAYER_BIT ? 3 : 4);
      eastOnly = !(type & FULL_LENGTH_BIT);
    } else if (name === 'INIT') {
      if (isOver) throw secondGame();
      const [round, honba, kyotaku] = numbers(attributes, 'seed');
      const dealer = attribute(attributes, 'oya') === undefined ? undefined : numbers(attributes, 'oya')[0];
      const scores = inPoints(numbers(attributes, 'ten'), 'ten');
      keeper.startRound({ round, honba, kyotaku, scores, dealer }, eastOnly !== undefined);
    } else if (name === 'REACH' && attribute(attributes, 'step') === '2') {
      keeper.payRiichi(numbers(attributes, 'who')[0], 'who');
    } else if (name === 'AGARI' || name === 'RYUUKYOKU') {
      keeper.settle(
        name === 'AGARI' ? attribute(attributes, 'who') && numbers(attributes, 'who')[0] : DRAW,
        inPoints(fromPairs(numbers(attributes, 'sc'), 1), 'sc'),
      );
      if (attribute(attributes, 'owari') !== undefined) {
        ending = keeper.finish(inPoints(fromPairs(numbers(attributes, 'owari'), 0), 'owari'));
      }
    } else if (name === '/mjloggm') {
      isClosed = true;
    }
  }
  if (text.includes('>', at)) throw corrupt(`it is not well-formed XML after character ${at}`);
  if (!isClosed) ending = new Skip('truncated', 'it has no closing tag');
  return {
    format: 'xml',
    fingerprint: fingerprintOf(text.replace(/[\r\n]/g, '')),
    rounds: keeper.rounds,
    ending,
    eastOnly,
  };
}
