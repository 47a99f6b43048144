// Real graphs, from the folder that MILLRACE_DATA names, with default settings. MILLRACE_WN18RR names the folder
// of that data set's train.txt, valid.txt and test.txt.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { json } from '../support/command.js';
import { longTest } from '../support/long.js';
import { scratch } from '../support/scratch.js';

const { MILLRACE_DATA, MILLRACE_WN18RR } = process.env;
if (!MILLRACE_DATA) console.warn('MILLRACE_DATA is not set, so the tests on real graphs are skipped.');

async function convert(name) {
  const data = scratch();
  const { rows } = await json(['convert', 'graph', join(MILLRACE_DATA, 'graphs', name), '--out', data]);
  return { data, rows };
}

async function trainAndTest(data) {
  const out = scratch();
  await json(['train', 'decagon', '--data', data, '--out', out]);
  return json(['eval', out, '--data', data, '--split', 'test']);
}

describe.skipIf(!MILLRACE_DATA)('real graphs', () => {
  longTest(
    'all the side effects',
    async () => {
      const { auroc, auroc_degree_matched } = await trainAndTest((await convert('decagon')).data);
      expect(auroc).toBeGreaterThanOrEqual(0.975);
      expect(auroc_degree_matched).toBeGreaterThanOrEqual(0.7);
    },
    600_000,
  );

  longTest('twelve side effects: the degree baseline is beaten on both kinds of negative', async () => {
    const { data, rows } = await convert('decagon-small');
    expect(rows.train + rows.val + rows.test).toBe(50_162 + 14_741 + 5114);
    const { auroc, auroc_degree_matched, baseline, relations } = await trainAndTest(data);
    expect(relations).toBe(12);
    // Measured elsewhere, on another split and with another sampler.
    expect(Math.abs(baseline.auroc - 0.951)).toBeLessThan(0.01);
    expect(Math.abs(baseline.auroc_degree_matched - 0.595)).toBeLessThan(0.02);
    expect(auroc).toBeGreaterThan(baseline.auroc + 0.01);
    expect(auroc_degree_matched).toBeGreaterThan(baseline.auroc_degree_matched + 0.2);
  });

  test('UMLS keeps its split, and is ranked as well as by ConvE', async () => {
    const { data, rows } = await convert('umls');
    expect(rows).toEqual({ train: 5216, val: 652, test: 661 });
    const { mrr, hits_at_10 } = await trainAndTest(data);
    expect(mrr).toBeGreaterThanOrEqual(0.93);
    expect(hits_at_10).toBeGreaterThan(0.98);
  });

  test("Cora passes Kipf and Welling's AUROC without features", async () => {
    const { data, rows } = await convert('cora');
    expect(rows.train + rows.val + rows.test).toBe(5278);
    expect((await trainAndTest(data)).auroc).toBeGreaterThan(0.86);
  });
});

longTest.skipIf(!MILLRACE_WN18RR)(
  'WN18RR is ranked about as well as by ConvE',
  async () => {
    const data = scratch();
    await json(['convert', 'graph', MILLRACE_WN18RR, '--out', data]);
    expect((await trainAndTest(data)).mrr).toBeGreaterThanOrEqual(0.4);
  },
  1_800_000,
);
