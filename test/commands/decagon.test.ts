import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards, readGraph } from '@millrace/core';
import { evaluateDecagon, LinkPredictor } from '@millrace/eval';
import { edgeGroups } from '@millrace/features';
import { convertGraph, sampleGraph } from '@millrace/ingest';
import { Decagon } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { json, logOf, refusal, set } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';

const folder = scratch();
const [raw, data, out] = ['raw', 'data', 'run'].map((name) => join(folder, name));
async function graphOf(input, options) {
  const out = options?.out ?? scratch();
  await lastValueFrom(convertGraph({ inputs: [input], out, ...options }));
  return readGraph(await openShards(out));
}

let graph;
beforeAll(async () => {
  await useDevice();
  await lastValueFrom(sampleGraph({ out: raw, count: 2000 }));
  graph = await graphOf(raw, { out: data });
});

describe('the commands', () => {
  let trained;
  beforeAll(async () => {
    const settings = set({
      'model.widths': '[16,8]',
      'model.features': true,
      'model.decoders.ppi': 'distmult',
      'train.batch_size': 4000,
    });
    trained = await json(['train', 'decagon', '--data', data, '--out', out, '--steps', 100, ...settings]);
  });

  test('training learns more than degrees, and reports its best epoch', () => {
    const { auroc, auroc_degree_matched, baseline, by_family, relations, edges } = trained.val;
    expect(auroc).toBeGreaterThan(baseline.auroc + 0.05);
    expect(auroc_degree_matched).toBeGreaterThan(baseline.auroc_degree_matched + 0.1);
    expect([relations, edges, Object.keys(by_family)]).toEqual([2, 200, ['ppi', 'side_effects', 'targets']]);
    expect(by_family.side_effects.auroc).toBe(auroc);
    expect(logOf(out).at(-1).val.auroc).toBe(auroc);
    const losses = logOf(out).map(({ loss }) => loss);
    expect(trained.best_loss).toBeCloseTo(
      (losses[2 * trained.best_epoch] + losses[2 * trained.best_epoch + 1]) / 2,
      3,
    );
  });

  test('a weights file describes its network, and is refused on another graph', async () => {
    expect(await json(['eval', trained.weights, '--data', data])).toEqual(trained.val);
    const other = scratch();
    await graphOf(raw, { out: other, seed: 1 });
    expect((await json(['eval', out, '--data', other])).stderr).toContain('Left out of the scores');
    await lastValueFrom(sampleGraph({ out: join(other, '.raw'), count: 3000 }));
    await graphOf(join(other, '.raw'), { out: other, replace: true });
    expect(await refusal(['eval', out, '--data', other])).toMatch(/belongs to a graph with other nodes/);
  });

  test('predict scores pairs into a CSV file, and names the line of an unknown id', async () => {
    const pairs = 'STITCH 1;STITCH 2\r\nSIMULATED-D1;SIMULATED-D2\r\n';
    const args = ['predict', out, '--relation', 'Simulated side effect 1'];
    await json([...args, scratchFile('pairs.csv', pairs), '--out', join(folder, 'scores.csv')]);
    expect(readFileSync(join(folder, 'scores.csv'), 'utf8')).toMatch(
      /^source,relation,target,label,known,score,probability\nSIMULATED-D1,SIMULATED-E1,SIMULATED-D2,simulated side effect 1,\w*,[-\d.]+,0\.\d+\n$/,
    );
    expect(await refusal([...args, scratchFile('bad.csv', `${pairs}\r\nSIMULATED-D1;D0`)])).toMatch(
      /bad\.csv, line 4: the graph has no node "D0"/,
    );
  });
});

describe('a predictor', () => {
  const [effect, drug, gene] = ['SIMULATED-E0', 'SIMULATED-D1', 'SIMULATED-G3'];
  let predictor;
  beforeAll(
    () => void (predictor = new LinkPredictor(new Decagon(graph, edgeGroups(graph), { widths: [8] }))),
  );
  const bestOf = async (pairs, count) =>
    (await predictor.score(pairs.filter(({ source, target }) => source !== target)))
      .filter(({ known }) => !known)
      .sort((a, b) => b.score - a.score)
      .slice(0, count);
  const unordered = (links) =>
    links.map(({ source, target, relation, score }) => [[source, target].sort(), relation, score]);

  test('lists the best links that no split has, as scoring every pair would', async () => {
    const drugs = graph.types[0].ids;
    const all = drugs.flatMap((source, i) =>
      drugs.slice(i).map((target) => ({ source, target, relation: effect })),
    );
    expect(await predictor.top({ relation: effect, count: 25 })).toEqual(await bestOf(all, 25));
    const ofDrug = drugs.map((target) => ({ source: drug, target }));
    expect(unordered(await predictor.top({ node: drug, count: 9999 }))).toEqual(
      unordered(await bestOf(ofDrug, 9999)),
    );
    const ofGene = drugs.map((source) => ({ source, target: gene }));
    expect(await predictor.top({ node: gene, relation: 'targets', count: 3 })).toEqual(
      await bestOf(ofGene, 3),
    );
  });

  test('gives a pair one score in either order, and says which split has it', async () => {
    const { rows, columns } = graph.edges.test.at(-1);
    const [source, target] = [graph.types[0].ids[rows[0]], graph.types[1].ids[columns[0]]];
    const [forward, backward] = await predictor.score([
      { source, target },
      { source: target, target: source },
    ]);
    expect(backward).toEqual({
      ...forward,
      source: target,
      target: source,
      relation: 'targets',
      known: 'test',
    });
  });

  test('says what is wrong with a name', async () => {
    await expect(predictor.top({ relation: 'effect 1', count: 1 })).rejects.toThrow(
      /Some that it does: SIMULATED-E1 simulated side effect 1\./,
    );
    await expect(predictor.score([{ source: drug, target: gene, relation: effect }])).rejects.toThrow(
      /cannot join/,
    );
    await expect(predictor.top({ node: 'x', count: 1 })).rejects.toThrow(/no node "x"/);
  });
});

test('ranks and the baseline of triples are those worked out one pair at a time', async () => {
  const lines = Array.from({ length: 150 }, (_, i) => `n${(i * i) % 23},r${i % 2},n${(i * 7) % 19}`);
  const triples = await graphOf(scratchFile('triples.csv', lines.join('\n')));
  const model = new Decagon(triples, edgeGroups(triples), { widths: [6] });
  const before = tf.memory().numTensors;
  const { metrics, charts } = await evaluateDecagon(model, 'test');
  expect(tf.memory().numTensors).toBe(before);

  const [predictor, { ids }] = [new LinkPredictor(model), triples.types[0]];
  const degree = (r, side, id) => triples.edges.train[r][side].filter((node) => ids[node] === id).length;
  const scorers = [
    ({ score }) => score,
    ({ source, target }, r) => degree(r, 'rows', source) * degree(r, 'columns', target),
  ];
  const queries = triples.edges.test.flatMap(({ rows, columns }, r) =>
    [...rows].flatMap((row, i) =>
      ['source', 'target'].map(async (end) => {
        const edge = { source: ids[row], target: ids[columns[i]], relation: `r${r}` };
        const [own, ...rivals] = await predictor.score([edge, ...ids.map((id) => ({ ...edge, [end]: id }))]);
        return { r, own, rivals: rivals.filter(({ known }) => !known) };
      }),
    ),
  );
  const answers = await Promise.all(queries);
  const [mrr, baseline] = scorers.map((scoreOf) => {
    const rankOf = ({ r, own, rivals }) =>
      rivals.reduce((rank, rival) => rank + (Math.sign(scoreOf(rival, r) - scoreOf(own, r)) + 1) / 2, 1);
    return answers.reduce((total, answer) => total + 1 / rankOf(answer), 0) / answers.length;
  });
  expect([metrics.mrr, metrics.baseline.mrr]).toEqual([expect.closeTo(mrr, 9), expect.closeTo(baseline, 9)]);
  expect(Object.keys(metrics.baseline)).toEqual(Object.keys(metrics).filter((key) => key !== 'baseline'));
  expect(metrics.auroc).toBeCloseTo((metrics.by_relation[0].auroc + metrics.by_relation[1].auroc) / 2, 12);
  expect(metrics.baseline.loss).toBeLessThanOrEqual(Math.LN2);
  expect(charts.map(({ series }) => series.map(({ points }) => points.length))).toEqual([
    Array(4).fill(51),
    Array(4).fill(2),
  ]);
  const lossWith = async (degreeShare) =>
    (await evaluateDecagon(model, 'test', { degreeShare })).metrics.loss;
  const [uniform, matched, half] = [await lossWith(0), await lossWith(1), await lossWith(0.5)];
  expect([uniform === matched, half]).toEqual([false, expect.closeTo((uniform + matched) / 2, 9)]);
  // As in the command, directed edges get uniform negatives.
  expect(metrics.loss).toBe(uniform);
  const all = await evaluateDecagon(model, 'all');
  expect(all.metrics.edges).toBe(new Set(lines).size);
});
