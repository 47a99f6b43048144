// Simulated games in each format that the readers take.
import { simulatedLog } from '../games/simulated-log.js';

export const simulated = (index, tiles = false, players = 4) => simulatedLog(5, index, tiles, players);

export const eventsOf = (log) =>
  log
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
export const linesOf = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join('');

const pairs = (first, second) => first.flatMap((value, seat) => [value, second[seat]]);

/** Tenhou gives three players an empty fourth seat, and counts four rounds to a wind all the same. */
function withFourSeats({ rounds, finalScores }) {
  const players = finalScores.length;
  const padded = (points) => [...points, 0].slice(0, 4);
  return {
    finalScores: padded(finalScores),
    rounds: rounds.map(({ row: [round, honba, kyotaku, ...scores], results, ...rest }) => ({
      ...rest,
      row: [4 * Math.floor(round / players) + (round % players), honba, kyotaku, ...padded(scores)],
      results: results.map((result) => ({ ...result, deltas: padded(result.deltas) })),
    })),
  };
}

export function asTenhouXml(game, type = 169) {
  const { rounds, finalScores } = withFourSeats(game);
  const hundreds = (points) => points.map((value) => value / 100);
  const tags = rounds.flatMap(({ row, riichi, riichiDealtIn, results }, index) => [
    `<INIT seed="${row.slice(0, 3)},1,2,3" ten="${hundreds(row.slice(3))}" oya="${row[0] % 4}" hai0="1,2"/><T12/><D12/>`,
    ...riichi.map((who) => `<REACH who="${who}" step="1"/><E7/><REACH who="${who}" ten="0,0,0,0" step="2"/>`),
    riichiDealtIn ? `<REACH who="${results[0].payer}" step="1"/><BYE who="1" />` : '',
    ...results.map(({ winner, deltas }, at) => {
      const isLast = index === rounds.length - 1 && at === results.length - 1;
      const owari = isLast
        ? ` owari="${pairs(hundreds(finalScores), ['1.0', '-2.5', '0.0', '1.5'])},0,0"`
        : '';
      return `<${winner === undefined ? 'RYUUKYOKU' : 'AGARI'} sc="${pairs([0, 0, 0, 0], hundreds(deltas))}"${owari} />`;
    }),
  ]);
  return `<mjloggm ver="2.3"><GO type="${type}" lobby="0"/><UN n0="%41"/><TAIKYOKU oya="0"/>${tags.join('')}</mjloggm>`;
}

export function asTenhouJson(game, disp = '鳳南喰赤') {
  const { rounds, finalScores } = withFourSeats(game);
  const log = rounds.map(({ row, riichi, riichiDealtIn, results }) => {
    const discards = (seat) =>
      riichi.includes(seat) ? ['r11', 60] : riichiDealtIn && seat === results[0].payer ? [12, 'r11'] : [12];
    const wins = results.flatMap(({ winner, payer, deltas }) => [deltas, [winner, payer, winner, '満貫']]);
    const draw = results[0].deltas.some(Boolean) ? ['流局', results[0].deltas] : ['全員不聴'];
    const seats = [0, 1, 2, 3].flatMap((seat) => [[11], [12], discards(seat)]);
    return [
      row.slice(0, 3),
      row.slice(3),
      [11],
      [],
      ...seats,
      results[0].winner === undefined ? draw : ['和了', ...wins],
    ];
  });
  return { name: ['A', 'B', 'C', 'D'], rule: { disp }, log, sc: pairs(finalScores, [1, -2.5, 0, 1.5]) };
}

/** The events with running `scores` on everything that moves points, as gimite's and akochan's servers write. */
export function withRunningScores(events, finalScores) {
  let scores;
  return events.map((event) => {
    if (event.type === 'start_kyoku') scores = event.scores;
    if (event.type === 'end_game') return { ...event, scores: finalScores };
    const deltas =
      event.type === 'reach_accepted'
        ? scores.map((_, seat) => (seat === event.actor ? -1000 : 0))
        : event.deltas;
    if (!deltas) return event;
    scores = scores.map((score, seat) => score + deltas[seat]);
    return { ...event, deltas, scores };
  });
}
