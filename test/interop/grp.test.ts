// GRP's exports for three and four players, run by onnxruntime and PyTorch themselves.
import { join } from 'node:path';
import { convert, exportWeights, fit, grp, sample } from '@millrace/recipes';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { json, ROOT, run } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const python = process.env.MILLRACE_PYTHON;
if (!python) throw new Error('These tests need Python. Run: export MILLRACE_PYTHON=$(tools/setup-python.sh)');

test.each([3, 4])('the exports for %i players give the probabilities that predict does', async (players) => {
  const folder = scratch();
  const [logs, data, out, onnx, pth, predicted] = [
    'logs',
    'data',
    'run',
    'grp.onnx',
    'grp.pth',
    'games.jsonl',
  ].map((name) => join(folder, name));
  await sample('games', { out: logs, count: 40, players, tiles: false, threads: 1 });
  await convert('games', { inputs: [logs], out: data, players, threads: 1 });
  await lastValueFrom(fit(grp, { data, out, steps: 60, device: 'cpu', threads: 1 }));
  await exportWeights(grp, { weights: out, format: 'onnx', out: onnx });
  await exportWeights(grp, { weights: out, format: 'pth', out: pth });
  await json(['predict', out, logs, '--out', predicted]);

  const script = join(ROOT, 'tools', 'reference', 'grp_read_back.py');
  const { status, stdout, stderr } = await run([script, onnx, pth, predicted], { command: [python] });
  expect(status, stderr).toBe(0);
  const { errors, likeliest, ...rest } = JSON.parse(stdout);
  for (const [name, error] of Object.entries(errors)) expect(error, name).toBeLessThan(1e-4);
  // Nearly equal probabilities would agree whatever the graph did.
  expect(likeliest).toBeGreaterThan(2 / players);
  expect(rest).toEqual({ buffers_agree: true, orders: true });
});
