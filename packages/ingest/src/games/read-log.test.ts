import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  asTenhouJson,
  asTenhouXml,
  eventsOf,
  linesOf,
  simulated,
  withRunningScores,
} from '../testing/logs.js';
import { parseEvent } from './mjai-event.js';
import { read } from './worker.js';

function outcome(content, eastOnly = false) {
  const { numbers, skipped, fingerprints } = read({
    items: [{ source: 'log', content: Buffer.from(content) }],
    players: 4,
    eastOnly,
  });
  const all = [...numbers];
  return (
    skipped.get(0) ?? {
      rounds: all.slice(0, -8),
      finalScores: all.slice(-8, -4),
      ranks: all.slice(-4),
      fingerprint: fingerprints[0],
    }
  );
}

const truthOf = (game) => ({ rounds: game.rounds.flatMap(({ row }) => row), finalScores: game.finalScores });
const without = (events, types, ...fields) =>
  events.map((event) =>
    types.includes(event.type)
      ? { ...event, ...Object.fromEntries(fields.map((name) => [name, undefined])) }
      : event,
  );

function oneRound([round, honba, kyotaku, ...scores], ...events) {
  const start = {
    type: 'start_kyoku',
    bakaze: 'ESWN'[round >> 2],
    kyoku: (round % 4) + 1,
    honba,
    kyotaku,
    scores,
  };
  return linesOf([{ type: 'start_game' }, start, ...events, { type: 'end_game' }]);
}
const riichi = (actor) => ({ type: 'reach_accepted', actor });
const hora = (...deltas) => ({ type: 'hora', deltas });
const draw = (...deltas) => ({ type: 'ryukyoku', deltas });

const { game, log } = simulated(1, true);
const clean = outcome(log);

test.each([
  [
    'a tie goes to the lower seat',
    oneRound([7, 1, 2, 15800, 19100, 26600, 36500], hora(3300, 0, 0, -1300)),
    [19100, 19100, 26600, 35200],
    [2, 3, 1, 0],
  ],
  [
    'first place takes the leftover sticks',
    oneRound([7, 1, 1, 18100, 12800, 31700, 36400], riichi(1), riichi(2), draw(-1500, 1500, 1500, -1500)),
    [16600, 13300, 32200, 37900],
    [2, 3, 1, 0],
  ],
  [
    'a double ron adds up, and a bankruptcy before South 4 is no East-only game',
    oneRound([4, 0, 0, 4200, 41900, 20700, 33200], hora(-7400, 7400, 0, 0), hora(-2900, 0, 0, 2900)),
    [-6100, 49300, 20700, 36100],
    [3, 0, 2, 1],
  ],
  [
    'leftover sticks are counted from the stakes of this game, and do not break a tie upwards',
    oneRound([7, 0, 0, 20000, 36000, 35000, 29000], riichi(1), draw(0, 0, 0, 0)),
    [20000, 36000, 35000, 29000],
    [3, 0, 1, 2],
  ],
  [
    'a riichi that is not accepted is free',
    oneRound([8, 0, 0, 28600, 25000, 17900, 28500], { type: 'reach', actor: 0 }, hora(-1500, 0, 0, 1500)),
    [27100, 25000, 17900, 30000],
    [1, 2, 3, 0],
  ],
])('%s', (_, text, finalScores, ranks) => {
  expect(outcome(text)).toMatchObject({ finalScores, ranks });
});

test('North rounds are numbered as Mortal numbers them', () => {
  expect(outcome(oneRound([13, 0, 0, 1000, 2000, 3000, 4000], draw(0, 0, 0, 0))).rounds[0]).toBe(9);
});

describe('every format gives the rounds and final scores of the game that was played', () => {
  const scored = ({ game, log }) => withRunningScores(eventsOf(log), game.finalScores);
  const results = ['hora', 'ryukyoku', 'reach_accepted'];
  test.each(
    Object.entries({
      mjai: ({ log }) => log,
      gimite: (played) => linesOf(without(scored(played), ['start_kyoku'], 'scores')),
      'older gimite': (played) => linesOf(without(scored(played), ['start_kyoku'], 'scores', 'kyotaku')),
      'akochan with scores': (played) =>
        linesOf(without(without(scored(played), results, 'deltas'), ['end_game'], 'scores')),
      'akochan with nothing': (played) => linesOf(without(scored(played), results, 'deltas', 'scores')),
      'Tenhou XML': ({ game }) => asTenhouXml(game),
      'indented XML': ({ game }) =>
        `<?xml version="1.0"?>\r\n<!-- a > b -->${asTenhouXml(game).replaceAll('><', '>\r\n  <')}`,
      'tenhou.net/6': ({ game }) => JSON.stringify(asTenhouJson(game), null, 1),
      'tenhou.net/6 by line': ({ game }) => {
        const whole = asTenhouJson(game);
        return linesOf(whole.log.map((entry) => ({ ...whole, log: [entry] })));
      },
    }),
  )('%s', (_, render) => {
    for (let index = 0; index < 300; index++) {
      const played = simulated(index, index < 30);
      expect(outcome(render(played))).toMatchObject(truthOf(played.game));
    }
  });

  test('a triple ron leaves open whether its riichi was paid', () => {
    const hands = (discards) => [[11], [], [11], [12], discards, ...Array(9).fill([12])];
    const scores = [25000, 25000, 25000, 25000];
    const rounds = [
      [[0, 0, 0], scores, ...hands(['r11']), ['三家和了']],
      [[0, 1, 0], scores, ...hands([11]), ['和了', [-32000, 32000, 0, 0], [1, 0]]],
    ];
    const text = JSON.stringify({ log: rounds, sc: [-7000, 0, 57000, 0, 25000, 0, 25000, 0] });
    expect(outcome(text).ranks).toEqual([3, 0, 1, 2]);
  });
});

describe('a log as people save it', () => {
  test.each(
    Object.entries({
      gzip: gzipSync(log),
      'gzip in two members': Buffer.concat([gzipSync(log.slice(0, 5000)), gzipSync(log.slice(5000))]),
      CRLF: log.replaceAll('\n', '\r\n'),
      CR: log.replaceAll('\n', '\r'),
      'byte-order mark': `\ufeff${log}`,
      'blank lines': `\n${log.replaceAll('\n', '\n \t\n')}`,
      'trailing spaces': log.replaceAll('\n', '  \n'),
      'no last line end': log.trimEnd(),
    }),
  )('%s is the same log', (_, content) => {
    expect(outcome(content)).toEqual(clean);
  });

  test.each(
    Object.entries({
      'spaces after separators': log.replace(/([,:])/g, '$1 '),
      'sorted keys': linesOf(eventsOf(log).map((event) => Object.fromEntries(Object.entries(event).sort()))),
      'unknown events and fields': linesOf(
        eventsOf(log).flatMap((event) => [
          { type: 'chat', text: '"type":"hora" 和' },
          { ...event, meta: { type: 'hora', q: [0.5] } },
        ]),
      ),
    }),
  )('%s gives the same game', (_, content) => {
    expect(outcome(content)).toMatchObject(truthOf(game));
  });

  test('other players with the same scores make another log', () => {
    expect(outcome(log.replace('simulated 2', 'simulated 7')).fingerprint).not.toBe(clean.fingerprint);
  });
});

describe('a bad log is never labelled', () => {
  const lines = log.split('\n');
  const changed = (index, line) => lines.with(index, line).join('\n');
  const firstResult = lines.findIndex((line) => line.includes('"deltas"'));
  const packed = gzipSync(log);
  const [xml, json] = [asTenhouXml(game), JSON.stringify(asTenhouJson(game))];
  const early = [3, 0, 0, 25000, 25000, 25000, 25000];

  test.each([
    ['empty', ' \n'],
    ['empty', gzipSync('')],
    ['empty', linesOf([{ type: 'start_game' }, { type: 'end_game' }])],
    ['unrelated', 'name,score\n'],
    ['unrelated', '{"type":"FeatureCollection"}'],
    ['unrelated', '{"log":"started"}'],
    ['unrelated', '<html></html>'],
    ['unrelated', Buffer.from(log, 'utf16le')],
    ['truncated', packed.subarray(0, -100)],
    ['truncated', lines.slice(firstResult + 2).join('\n')],
    ['truncated', changed(lines.length - 2, '{"type":"error"}\n{"type":"end_game"}')],
    ['truncated', JSON.stringify({ ...asTenhouJson(game), sc: undefined })],
    ['truncated', xml.replace(/ owari="[^"]*"/, '')],
    ['corrupt', packed.map((byte, at) => (at === packed.length - 6 ? ~byte : byte))],
    ['corrupt', changed(40, lines[40].slice(0, -3))],
    ['corrupt', changed(40, '\0\0\0')],
    ['corrupt', changed(firstResult, '')],
    ['corrupt', changed(firstResult, JSON.stringify(hora(100, -100, 0, 0)))],
    ['corrupt', changed(firstResult, JSON.stringify(hora('1000', -1000, 0, 0)))],
    ['corrupt', log.replace('"oya":0', '"oya":2')],
    ['corrupt', log.replace('"end_game"', '"end_game","scores":[25000,25000,25000,25000]')],
    ['corrupt', `${log}rubbish`],
    ['corrupt', oneRound([7, ...early.slice(1)], { type: 'hora' })],
    ['corrupt', asTenhouXml({ ...game, finalScores: game.finalScores.toReversed() })],
    ['corrupt', xml.replace('<T12/>', 'T12/>')],
    [
      'corrupt',
      oneRound([7, ...early.slice(1)], draw(3000, -1000, -1000, -1000), draw(3000, -1000, -1000, -1000)),
    ],
    ['corrupt', oneRound([7, ...early.slice(1)], ...Array(2).fill({ ...hora(1000, -1000, 0, 0), actor: 0 }))],
    ['corrupt', oneRound([7, ...early.slice(1)], draw(0, 0, 0, 0), hora(1000, -1000, 0, 0))],
    [
      'corrupt',
      oneRound([7, ...early.slice(1)], { ...hora(1000, -1000, 0, 0), scores: [1000, 2000, 3000, 94000] }),
    ],
    ['truncated', changed(40, '{"type":"error"}')],
    ['multiple-games', log + log],
    ['multiple-games', lines.slice(0, 99).join('\n') + '\n' + log],
    ['multiple-games', Buffer.concat([packed, packed])],
    ['multiple-games', xml + xml],
    ['multiple-games', json + json],
    ['multiple-games', `${json}\n${json}`],
    ['three-player', oneRound([0, 0, 0, 35000, 35000, 35000])],
    ['three-player', oneRound([0, 0, 0, 35000, 35000, 35000, 0])],
    ['three-player', log.replace('"simulated 0",', '')],
    ['three-player', asTenhouXml(game, 185)],
    ['three-player', JSON.stringify(asTenhouJson(game, '三般南'))],
    ['east-only', oneRound(early, hora(1000, -1000, 0, 0))],
    ['east-only', asTenhouXml(game, 225)],
    ['east-only', JSON.stringify(asTenhouJson(game, '般東喰'))],
    ['too-large', gzipSync(Buffer.alloc(2 ** 25 + 1))],
  ])('case %#: %s', (reason, content) => {
    expect(outcome(content).reason).toBe(reason);
  });

  test('the detail names the line', () => {
    expect(outcome(changed(40, '{')).detail).toMatch(/^line 41: /);
  });

  test('East-only games are kept on request', () => {
    expect(outcome(oneRound(early, hora(1000, -1000, 0, 0)), true).ranks).toEqual([0, 3, 1, 2]);
  });

  test.each(Object.entries({ mjai: simulated(1).log.trim(), xml, json }))('%s cut at any byte', (_, text) => {
    const bytes = Buffer.from(text);
    for (let length = 0; length < bytes.length; length++)
      expect(outcome(bytes.subarray(0, length))).toHaveProperty('reason');
  });

  test.each(Object.entries({ mjai: log, xml, json }))(
    '%s with a changed byte is skipped or stays consistent',
    (_, text) => {
      const bytes = Buffer.from(text);
      const check = (at, byte) => {
        const result = outcome(bytes.with(at, byte));
        return 'reason' in result || result.finalScores.reduce((a, b) => a + b) === 100_000;
      };
      fc.assert(fc.property(fc.nat(bytes.length - 1), fc.nat(255), check), { seed: 1, numRuns: 1500 });
    },
  );
});

test('the quick reader of a line agrees with JSON.parse', () => {
  const samples = [
    '{"type":"start_kyoku","bakaze":"S","kyoku":2,"honba":10,"kyotaku":0,"oya":1,"scores":[-100, 0,25000,999999999],"x":[["a"],[]]}',
    '{"type":"hora","deltas":[1,-2,0],"scores":[35000, 1,2]}',
    '{"actor": 3, "type": "hora", "deltas": [1,-2,0,40], "ura": null, "ok": true, "no": false}',
  ];
  const edit = fc.tuple(fc.nat(130), fc.nat(1), fc.constantFrom('', ...'{}[]",:-0 19.e\\\tatx'));
  const fields = ['type', 'actor', 'bakaze', 'kyoku', 'honba', 'kyotaku', 'oya', 'scores', 'deltas'];
  const relevant = (event) =>
    typeof event?.type === 'string' ? JSON.stringify(fields.map((name) => event[name])) : undefined;
  const check = (sample, edits) => {
    const line = edits.reduce(
      (text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut),
      sample,
    );
    let expected;
    try {
      expected = relevant(JSON.parse(line));
    } catch {
      expected = undefined;
    }
    expect(relevant(parseEvent(Buffer.from(`${line}\n"}`), 0, line.length))).toBe(expected);
  };
  fc.assert(fc.property(fc.constantFrom(...samples), fc.array(edit, { maxLength: 2 }), check), {
    seed: 1,
    numRuns: 20_000,
  });
});
