// R relations, T targets, S sources, F input width, D output width, E edges or pairs.
import { graphConvolution } from '../ops/graph-convolution.js';
import { linkLoss } from '../ops/link-loss.js';
import { linkScores } from '../ops/link-scores.js';
import { type Pattern, placesOf } from '../ops/pattern.js';
import { sumOfUnitRows } from '../ops/unit-rows.js';
import { type Case, numbers, picks, traced } from './inputs.js';

function patternOf(count: number, rows: Int32Array, columns: Int32Array): Pattern {
  const places = placesOf(rows, count);
  return { offsets: places.offsets.slice(0, -1), columns: places.columns.map((place) => columns[place]) };
}

// prettier-ignore
export function convolutionCases([R, T, S, F, D, E]: number[], rate: number): Record<string, Case> {
  const [r, t, s] = [picks(E, R, 'r'), picks(E, T, 't'), picks(E, S, 's')];
  const group = {
    relations: R,
    byTarget: patternOf(R * T, t.map((row, i) => r[i] * T + row), s),
    bySource: patternOf(R * S, s.map((row, i) => r[i] * S + row), t),
    targetScales: numbers(R * T, 'targets'),
    sourceScales: numbers(R * S, 'sources'),
  };
  const ones = Int32Array.from(new Set(picks(2 * S, S * F)));
  const [nodes, columns] = [ones.map((at) => Math.floor(at / F)), ones.map((at) => at % F)];
  const features = { byNode: patternOf(S, nodes, columns), byFeature: patternOf(F, columns, nodes) };
  const dropout = { rate, seed: 5 };
  return {
    'sparse product, identity input': traced([[R, S, D]], (w) => graphConvolution(group, w, undefined, dropout)),
    'sparse product, dense input': traced([[R, F, D], [S, F]], (w, x) => graphConvolution(group, w, x, dropout)),
    'sparse product, sparse input': traced([[R, F, D]], (w) => graphConvolution(group, w, features, dropout)),
    'sum of unit rows': traced([[T, D], [T, D]], (...groups) => sumOfUnitRows(groups, true)),
  };
}

// prettier-ignore
export function linkCases([R, T, S, D, E]: number[], symmetric: boolean): Record<string, Case> {
  const pairs = { relations: picks(E, R, 'r').sort(), rows: picks(E, T, 't'), columns: picks(E, S, 's') };
  const [states, decoder] = [[[T, D], [S, D]], { relationCount: R, symmetric }];
  return {
    'link scores, inner product': traced(states, (u, v) => linkScores(u, v, pairs, decoder)),
    'link scores, DistMult': traced([...states, [R, D]], (u, v, diagonals) =>
      linkScores(u, v, pairs, { ...decoder, diagonals })),
    'link scores, DEDICOM': traced([...states, [R, D], [1, D, D]], (u, v, diagonals, matrices) =>
      linkScores(u, v, pairs, { ...decoder, diagonals, matrices })),
    'link scores, bilinear': traced([...states, [R, D, D]], (u, v, matrices) =>
      linkScores(u, v, pairs, { ...decoder, matrices })),
    'link loss': traced([[2 * E]], (scores) => linkLoss(scores).add(linkLoss(scores, 0.1))),
  };
}
