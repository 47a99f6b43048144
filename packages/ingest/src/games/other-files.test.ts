import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { asTenhouJson, eventsOf, simulated } from '../testing/logs.js';
import { readLog } from './read-log.js';

const { game, log } = simulated(1, true);
const read = (content, encoding) => readLog({ source: 'a', content: Buffer.from(content) }, 4, encoding);
const tenhou = JSON.stringify(asTenhouJson(game, '南'));
const SHIFT_JIS = { 和: '\x98\x61', 了: '\x97\xb9', 南: '\x93\xec', 流: '\x97\xac', 局: '\x8b\xc7' };
const inShiftJis = Buffer.from(
  tenhou.replace(/[^ -~]/g, (character) => SHIFT_JIS[character] ?? '\x81\x40'),
  'latin1',
);
const inUtf16 = Buffer.from(`\ufeff${log}`, 'utf16le');

test.each([
  ["tensoul's wrapper", `{"is_error": false, "log": ${tenhou}}`],
  ['a list of mjai events', JSON.stringify(eventsOf(log))],
  ['an indented list of mjai events', `\ufeff${JSON.stringify(eventsOf(log), null, 2)}`],
  ['UTF-16 by name', inUtf16, 'utf-16le'],
  ['Shift JIS by name', inShiftJis, 'shift_jis'],
])('%s gives the game', (_, content, encoding) => {
  const { rounds, ending } = read(content, encoding);
  expect([rounds, ending.finalScores]).toEqual([game.rounds.map(({ row }) => row), game.finalScores]);
});

test.each([
  ['SQLite format 3\0\x10', 'SQLite database'],
  [
    gzipSync('{"head": {}, "data": {"name": ".lq.GameDetailRecords"}}'),
    'Mahjong Soul record: convert it to tenhou.net/6 JSON with tensoul',
  ],
  ['00:01 | 20 | <a href="http://example.org/0/?log=2099">log</a><br>', 'index of links'],
  [inUtf16, 'Name its encoding with --encoding'],
  [inShiftJis, 'Name its encoding with --encoding'],
  [JSON.stringify(eventsOf(log)).slice(0, 900), 'not valid JSON'],
])('a file that is not read is named for what it is (%#)', (content, what) => {
  expect(read(content).message).toContain(what);
});
