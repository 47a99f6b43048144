import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { json, ROOT, run } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const python = process.env.MILLRACE_PYTHON;
if (!python) throw new Error('These tests need Python. Run: export MILLRACE_PYTHON=$(tools/setup-python.sh)');

test('pyarrow reads the shards and the embeddings, and NumPy gets the scores of predict from them', async () => {
  const folder = scratch();
  const [raw, data, out, nodes, pairs] = ['raw', 'data', 'run', 'nodes.parquet', 'pairs.csv'].map((name) =>
    join(folder, name),
  );
  await json(['sample', 'graph', '--count', 2000, '--out', raw]);
  await json(['convert', 'graph', raw, '--out', data]);
  const { weights } = await json([
    'train',
    'decagon',
    '--data',
    data,
    '--out',
    out,
    '--steps',
    30,
    '--preset',
    'paper',
  ]);
  await json(['export', out, '--format', 'parquet', '--out', nodes]);

  const command = [python, join(ROOT, 'tools', 'reference', 'decagon_read_back.py')];
  const { status, stdout, stderr } = await run([data, nodes, weights], { command });
  expect(status, stderr).toBe(0);
  const { types, links } = JSON.parse(stdout);
  expect([types, links.length]).toEqual([['drug', 'gene'], 200]);

  writeFileSync(
    pairs,
    links.map(({ source, relation, target }) => `${source},${relation},${target}`).join('\n'),
  );
  expect((await json(['predict', out, pairs])).links).toMatchObject(
    links.map((link) => ({ ...link, known: 'test', score: expect.closeTo(link.score, 4) })),
  );
});
