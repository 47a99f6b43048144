// The network that a graph gets when the settings leave it open.
import { readFileSync } from 'node:fs';
import { randomFor } from '@millrace/core';
import { latestCheckpoint } from '@millrace/train';
import { expect, test } from 'vitest';
import { json, logOf, set } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';

const random = randomFor('graphs');
const times = (length, make) => Array.from({ length }, (_, i) => make(i)).flat();
const node = (count) => `n${random.below(count)}`;

async function convert(header, lines, ...flags) {
  const data = scratch();
  const file = (name, rows) => scratchFile(name, [header, ...rows].join('\n'));
  const given = flags.map((flag) => (Array.isArray(flag) ? file('held.csv', flag) : flag));
  await json(['convert', 'graph', file('edges.csv', lines), '--out', data, ...given]);
  return data;
}

async function train(data, steps, ...flags) {
  const out = scratch();
  const result = await json(['train', 'decagon', '--data', data, '--out', out, '--steps', steps, ...flags]);
  return { ...result, out, settings: (await latestCheckpoint(out)).checkpoint.record.settings };
}

test('triples get ComplEx, are chosen by MRR, and have probabilities that fit', async () => {
  // Each relation leads from one of eight groups of nodes to another.
  const lines = times(900, (i) => {
    const [head, step] = [random.below(48), 1 + (i % 3)];
    return `n${head},r${step},n${((head + step) % 8) + 8 * random.below(6)}`;
  });
  const data = await convert('head,relation,tail', lines);
  const { val, settings, weights, out } = await train(
    data,
    40,
    ...set({ 'model.embedding_width': 16, 'optimizer.lr': 0.1 }),
  );
  expect(settings).toMatchObject({
    model: { widths: [], decoders: { triples: 'complex' }, loss: 'softmax' },
    train: { monitor: 'val.mrr' },
  });
  expect(val.mrr).toBeGreaterThan(val.baseline.mrr + 0.25);
  expect(logOf(out).at(-1).val.mrr).toBeCloseTo(val.mrr, 9);
  expect(val.loss).toBeLessThan(0.2);
  expect(await json(['eval', weights, '--data', data])).toEqual(val);
  const pairs = scratchFile('pairs.csv', 'head,relation,tail\nn0,r1,n9\nn9,r1,n0\nn0,r1,n0');
  const { links } = await json(['predict', weights, pairs, '--data', data]);
  expect(links.map(({ probability }) => Math.round(probability))).toEqual([1, 0, 0]);
});

test('a dense graph gets vectors and statistics, which find nothing in a random one', async () => {
  const data = await convert(
    'source,target',
    times(8000, () => `${node(300)},${node(300)}`),
  );
  const { val, settings, weights } = await train(data, 30);
  expect(settings.model).toMatchObject({ widths: [], statistics: ['degrees', 'neighbours'] });
  expect(Math.abs(val.auroc - 0.5)).toBeLessThan(0.04);
  expect(await json(['eval', weights, '--data', data])).toEqual(val);
});

test("a sparse graph gets the convolution, and the paper's preset nothing else", async () => {
  const data = await convert(
    'source,target',
    times(200, () => `${node(100)},${node(100)}`),
  );
  const [usual, paper] = [await train(data, 1), await train(data, 1, '--preset', 'paper')];
  expect(usual.settings.model).toEqual({
    ...paper.settings.model,
    decoders: { edges: 'inner_product' },
    statistics: ['degrees', 'neighbours'],
  });
  expect([paper.settings.model.widths, paper.settings.model.statistics]).toEqual([[64, 32], undefined]);
});

test("a pair's other relations are counted unless whole pairs are held out, and held-out edges change no weight", async () => {
  const lines = times(300, (i) => times(3, (k) => `a${i % 20},r${(random.below(3) + 3 * k) % 9},b${i % 23}`));
  const [byEdge, byPair] = [(_, i) => i % 10 === 0, (_, i) => i < 90];
  async function run(isHeldOut, held = lines.filter(isHeldOut)) {
    const kept = lines.filter((line, i) => !isHeldOut(line, i));
    const data = await convert('head,relation,tail', kept, '--undirected', '--test-share', 0, '--val', held);
    const { settings, weights } = await train(data, 3);
    return { counts: settings.model.statistics.includes('relations'), weights: readFileSync(weights) };
  }
  const [edges, fewer, pairs] = [
    await run(byEdge),
    await run(byEdge, lines.filter(byEdge).slice(0, 40)),
    await run(byPair),
  ];
  expect([edges.counts, pairs.counts]).toEqual([true, false]);
  expect(fewer.weights.equals(edges.weights)).toBe(true);
});
