// The library beside the command.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as recipes from '@millrace/recipes';
import { metricsLog } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { entriesOf, json, logOf, savedSteps, set } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { filter, firstValueFrom, lastValueFrom, tap, toArray } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { formatOne, grpWeights, KINDS } from '../release/kinds.js';

const { evaluate, exportWeights, fit, grp, llama, predict } = recipes;

function shardsOf(kind) {
  const folder = scratch();
  cpSync(join(formatOne(kind), 'shards'), folder, { recursive: true });
  return folder;
}

const SMALL = { model: { hidden_size: 4 }, train: { batch_size: 64 } };

test.each(KINDS)('$model on $kind: fit gives the run that the command does', async (entry) => {
  const [recipe, data, ours, theirs] = [recipes[entry.model], shardsOf(entry.kind), scratch(), scratch()];
  const settings = { seed: 3, train: { steps: 6 } };
  for (const [key, value] of Object.entries(entry.settings)) {
    const [table, name] = key.split('.');
    (settings[table] ??= {})[name] = parse(String(value));
  }
  const writes = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write'));
  const end = await lastValueFrom(fit(recipe, { data, out: ours, settings }));
  expect(writes.flatMap((write) => write.mock.calls)).toEqual([]);
  vi.restoreAllMocks();
  const flags = [...set(entry.settings), '--seed', 3, '--steps', 6];
  const { weights, val } = await json(['train', entry.model, '--data', data, '--out', theirs, ...flags]);
  expect(readFileSync(end.weights).equals(readFileSync(weights))).toBe(true);
  expect([logOf(ours), entriesOf(ours)]).toEqual([logOf(theirs), entriesOf(theirs)]);
  expect(end.evaluation.metrics.loss).toBe(val.loss);

  // Each takes up the other's run, and remembers its settings and data.
  const { metrics, held_out } = await evaluate(recipe, { weights: theirs });
  expect(await json(['eval', ours])).toEqual(JSON.parse(JSON.stringify({ ...metrics, held_out })));
  const resumed = await json(['train', entry.model, '--out', ours, '--steps', 8]);
  const again = await lastValueFrom(fit(recipe, { out: theirs, steps: 8 }));
  expect(readFileSync(again.weights).equals(readFileSync(resumed.weights))).toBe(true);
});

test('fit is cold, and unsubscribing saves and releases everything', async () => {
  const [data, out] = [shardsOf('games'), join(scratch(), 'run')];
  const events = fit(grp, { data, out, preset: 'mortal', settings: SMALL });
  await lastValueFrom(fit(grp, { data, out: scratch(), settings: SMALL, steps: 1 }));
  expect(entriesOf(out)).toEqual([]);
  const tensors = tf.memory().numTensors;
  await firstValueFrom(events.pipe(filter(({ step }) => step === 3)));
  const next = await lastValueFrom(fit(grp, { out, steps: 5 }).pipe(metricsLog(out), toArray()));
  expect(next[0]).toEqual({ type: 'notice', message: expect.stringMatching(/^grp on \d+ train/) });
  expect(next.find(({ type }) => type === 'start').step).toBe(3);
  expect([tf.memory().numTensors, entriesOf(join(out, '.lock'))]).toEqual([tensors, []]);
  expect(logOf(out).filter(({ step }) => step === 5)).toHaveLength(1);
});

test('a signal saves the run and ends it, and a wrong setting is an error', async () => {
  const [data, out, stop] = [shardsOf('games'), scratch(), new AbortController()];
  const end = await lastValueFrom(
    fit(grp, { data, out, settings: SMALL, signal: stop.signal }).pipe(
      tap(({ step }) => step === 2 && stop.abort()),
    ),
  );
  expect([end.reason, end.evaluation, savedSteps(out)]).toEqual(['interrupted', undefined, [2]]);
  await expect(lastValueFrom(fit(grp, { out, settings: { train: { epoch: 2 } } }))).rejects.toThrow(
    'settings: train.epoch is not a setting. Did you mean train.epochs?',
  );
});

test('evaluate leaves out the rows that were trained on, also after an export', async () => {
  const [logs, folder] = [scratch(), scratch()];
  const [first, second, out, file] = ['a', 'b', 'run', 'grp.pth'].map((name) => join(folder, name));
  await recipes.sample('games', { out: logs, count: 40, tiles: false, threads: 1 });
  await recipes.convert('games', { inputs: [logs], out: first, valShare: 0.5, threads: 1 });
  await recipes.convert('games', { inputs: [logs], out: second, valShare: 0.5, seed: 1, threads: 1 });
  await lastValueFrom(fit(grp, { data: first, out, settings: SMALL, steps: 2 }));
  await exportWeights(grp, { weights: out, format: 'pth', out: file });
  const { held_out } = await json(['eval', out, '--data', second]);
  expect(held_out.left_out).toBeGreaterThan(0);
  for (const weights of [out, file])
    expect((await evaluate(grp, { weights, data: second })).held_out).toEqual(held_out);
  await expect(evaluate(llama, { weights: grpWeights })).rejects.toThrow('holds grp weights, not llama');
});

test('predict gives what the command prints', async () => {
  const weights = join(formatOne('tokens'), 'run');
  const pieces = await lastValueFrom(
    predict(llama, { weights, prompt: 'the', maxTokens: 5 }).pipe(toArray()),
  );
  const { text } = await json(['predict', weights, '--prompt', 'the', '--max-tokens', 5]);
  expect([pieces.length, pieces.map((piece) => piece.text).join('')]).toEqual([6, text]);
});
