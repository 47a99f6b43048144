// Labels here are random, so whatever scores above chance has seen its rows.
import { copyFileSync, cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomFor } from '@millrace/core';
import { entriesOf, json, logOf, refusal, set } from '#support/command';
import { folderOf, scratch } from '#support/scratch';
import { sharedRows } from '#support/shard-rows';
import { beforeAll, describe, expect, test } from 'vitest';
import { formatOne } from '../release/kinds.js';

const range = (count) => Array.from({ length: count }, (_, i) => i);

function commandsIn(cwd) {
  const words = (line, more) => [...line.split(' '), ...more];
  return {
    millrace: (line, ...more) => json(words(line, more), { cwd }),
    refused: (line, ...more) => refusal(words(line, more), { cwd }),
    shared: (data, trained, columns) =>
      sharedRows(
        join(cwd, data),
        trained.map((name) => join(cwd, name)),
        columns,
      ),
  };
}

/** Three standard deviations of a fair coin. */
const expectChance = ({ accuracy, labels }) => expect(accuracy).toBeLessThan(0.5 + 1.5 / Math.sqrt(labels));

const csv = (rows) => `${rows.map((row) => row.join()).join('\n')}\n`;

describe('on random labels', () => {
  const random = randomFor('noise');
  const header = [...range(16).map((i) => `x${i}`), 'colour', 'y'];
  const rows = range(400).map(() => [
    ...range(16).map(() => random.float().toFixed(4)),
    ['red', 'green'][random.below(2)],
    'ab'[random.below(2)],
  ]);
  // The same rows backwards, with the columns backwards and a category spelt otherwise.
  const retyped = csv([header, ...rows.toReversed()].map((row) => row.toReversed())).replaceAll('red', 'Red');
  const cwd = folderOf({ 'noise.csv': csv([header, ...rows]), 'retyped.csv': retyped });
  const { millrace, refused, shared } = commandsIn(cwd);
  const memorise = set({
    'model.hidden': '[96]',
    'model.dropout': 0,
    'optimizer.lr': 0.02,
    'model.boosting_rounds': 0,
  });
  let trained, leaked;

  beforeAll(async () => {
    for (const seed of [0, 1, 2])
      await millrace(`convert table noise.csv --label y --val-share 0.5 --seed ${seed} --out set${seed}`);
    trained = await millrace('train classifier --data set0 --out run --steps 300', ...memorise);
    leaked = await shared('set1', ['set0'], ['numbers']);
    expect((await millrace('eval run --last --split train')).accuracy).toBeGreaterThan(0.95);
    expect(leaked).toBeGreaterThan(60);
  });

  test('no name for the weights scores another split above chance', async () => {
    await millrace('export run --last --format safetensors --out exported.safetensors');
    await millrace('export exported.safetensors --format safetensors --out again.safetensors');
    const checkpoint = join(trained.weights, '..');
    for (const weights of [
      ['run'],
      ['run', '--last'],
      [checkpoint],
      [trained.weights],
      ['again.safetensors'],
    ]) {
      const scored = await millrace('eval --data set1', ...weights);
      expect([scored.held_out, scored.labels]).toEqual([{ known: true, left_out: leaked }, 200 - leaked]);
      expect(scored.stderr).toContain(`Left out of the scores: ${leaked} of the 200 val rows`);
      expectChance(scored);
    }
  });

  test('nor does the table in another order and spelling, or as a test split', async () => {
    await millrace('convert table retyped.csv --label y --val-share 0.5 --seed 5 --out retyped');
    const scored = await millrace('eval run --last --data retyped');
    expect(scored.held_out.left_out).toBeGreaterThan(60);
    expectChance(scored);
    folderOf(
      { 'few.csv': csv([header, ...rows.slice(0, 50)]), 'rest.csv': csv([header, ...rows.slice(50)]) },
      cwd,
    );
    await millrace('convert table few.csv --test rest.csv --label y --out tested');
    const tested = await millrace('eval run --last --data tested --split test');
    expect(tested.held_out.left_out).toBeGreaterThan(120);
    expectChance(tested);
  });

  test('nor does a chain of --init, in training or after it', async () => {
    const tuned = await millrace(
      'train classifier --data set1 --out tuned --steps 20 --init',
      trained.weights,
    );
    expect(tuned.val.held_out).toEqual({ known: true, left_out: leaked });
    const validations = logOf(join(cwd, 'tuned')).flatMap(({ val }) => val ?? []);
    expect(validations.at(-1).loss).toBeCloseTo(tuned.val.loss, 5);
    for (const { accuracy } of validations) expectChance({ accuracy, labels: tuned.val.labels });

    await millrace('train classifier --out tuned --steps 30');
    const scored = await millrace('eval tuned --last --data set2');
    expect(scored.held_out.left_out).toBe(await shared('set2', ['set0', 'set1'], ['numbers']));
    expectChance(scored);
    expect(await refused('train classifier --data set1 --out tuned --steps 30 --init tuned')).toContain(
      'tuned is a run that did not start from tuned',
    );
  });

  test('a split that was all trained on has no score', async () => {
    folderOf({ 'new.csv': csv([header, ...rows.map((row) => row.with(0, random.float().toFixed(4)))]) }, cwd);
    await millrace('convert table noise.csv --val new.csv --label y --out forward');
    await millrace('convert table new.csv --val noise.csv --label y --out swapped');
    await millrace('train classifier --data forward --out whole --steps 1');
    const message = 'all 400 val rows of swapped are in the training data of';
    expect(await refused('eval whole --data swapped')).toContain(message);
    expect(await refused('train classifier --data swapped --out more --init whole')).toContain(message);
  });

  test('weights whose past is not known say so, as does a run that starts from them', async () => {
    copyFileSync(trained.weights, join(cwd, 'bare.safetensors'));
    // The companion of other weights tells nothing.
    await millrace('export run --format safetensors --out best.safetensors');
    copyFileSync(join(cwd, 'best.safetensors.trained-rows'), join(cwd, 'bare.safetensors.trained-rows'));
    const scored = await millrace('eval bare.safetensors --data set0');
    expect([scored.held_out.known, scored.stderr]).toEqual([
      false,
      expect.stringContaining('not fully known'),
    ]);
    await millrace('train classifier --data set0 --out onward --steps 1 --init bare.safetensors');
    expect((await millrace('eval onward --data set1')).held_out).toEqual({ known: false, left_out: leaked });
  });

  test("a damaged record is made again from the run's data", async () => {
    cpSync(join(cwd, 'run'), join(cwd, 'damaged'), { recursive: true });
    const path = join(cwd, 'damaged', 'checkpoints', 'step-00000300', 'trained-rows.bin');
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.with(-40, ~bytes.at(-40)));
    const scored = await millrace('eval damaged --last --data set1');
    expect(scored.held_out).toEqual({ known: true, left_out: leaked });
    expect(scored.stderr).toContain('trained-rows.bin is damaged');
  });

  test('commands use the best checkpoint by validation, and name it', async () => {
    const validated = logOf(join(cwd, 'run')).filter(({ val }) => val);
    const [best] = validated.toSorted((a, b) => a.val.loss - b.val.loss);
    expect([trained.best_step, best.step < 300]).toEqual([best.step, true]);
    const scored = await millrace('eval run');
    expect(scored.loss).toBeCloseTo(best.val.loss, 5);
    expect(scored.stderr).toContain(`best checkpoint by val.loss, of step ${best.step}`);
    expect(await millrace('eval run --last')).toEqual(trained.val);
    const exported = await millrace('export run --format safetensors --out default.safetensors');
    expect(exported.steps).toBe(best.step);
    expect(await millrace('predict run noise.csv')).toEqual(
      await millrace('predict default.safetensors noise.csv'),
    );
    await millrace('report run --out report.html');
    expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain(scored.loss.toFixed(4));
  });

  test('a finished run with another rate is an error', async () => {
    expect(await refused('train classifier --out run --set optimizer.lr=0.1')).toContain('another --out');
  });
});

test('a table of few possible rows keeps its validation, and its rows are known by their lines', async () => {
  const random = randomFor('answers');
  const rows = range(300).map(() => range(4).map(() => ['yes', 'no'][random.below(2)]));
  const header = ['a', 'b', 'c', 'y'];
  const cwd = folderOf({ 'a.csv': csv([header, ...rows]), 'b.csv': csv([header, ...rows.toReversed()]) });
  const { millrace, shared } = commandsIn(cwd);
  for (const [name, seed] of ['a0', 'a1', 'b0'])
    await millrace(`convert table ${name}.csv --label y --val-share 0.5 --seed ${seed} --out ${name}${seed}`);
  const { val } = await millrace('train classifier --data a0 --out run --steps 1');
  expect([val.labels, val.held_out]).toEqual([150, { known: true, left_out: 0 }]);
  const left_out = await shared('a1', ['a0'], ['source']);
  expect((await millrace('eval run --data a1')).held_out).toEqual({ known: true, left_out });
  expect((await millrace('eval run --data b0')).held_out.known).toBe(false);
});

test('one game that moves to validation among many that are added is noticed', async () => {
  const cwd = scratch();
  const { millrace, refused } = commandsIn(cwd);
  for (const [seed, [name, count]] of Object.entries({ logs: 600, val: 5, more: 20 }).entries())
    await millrace(`sample games --no-tiles --threads 1 --count ${count} --seed ${seed} --out ${name}`);
  await millrace('convert games logs --val val --out data --threads 1');
  await millrace('train grp --data data --out run --steps 2 --set model.hidden_size=4');
  const moved = entriesOf(join(cwd, 'logs'))[7];
  renameSync(join(cwd, 'logs', moved), join(cwd, 'val', `moved-${moved}`));
  await millrace('convert games logs more --val val --out later --threads 1');
  expect((await millrace('eval run --data later')).held_out).toEqual({ known: true, left_out: 1 });
  expect(await refused('train grp --data later --out run --steps 4')).toContain('it lacks 1 of the rows');

  renameSync(join(cwd, 'val', `moved-${moved}`), join(cwd, 'more', `moved-${moved}`));
  await millrace('convert games more logs --val val --out grown --threads 1');
  expect((await millrace('train grp --data grown --out run --steps 4')).stderr).toContain('data was added');
});

test("Llama's sample is from all over the split, and the result says how large it is", async () => {
  const random = randomFor('files');
  const bin = (count, first) => Uint16Array.from({ length: count }, () => first + random.below(8));
  const cwd = folderOf({ 'train.bin': bin(4001, 0), 'val-a.bin': bin(1601, 0), 'val-b.bin': bin(1601, 8) });
  const { millrace } = commandsIn(cwd);
  await millrace('convert tokens train.bin --val val-a.bin val-b.bin --out data --threads 1');
  const small = set({ 'model.dim': 8, 'model.n_layers': 1, 'model.max_seq_len': 8, 'eval.windows': 100 });
  const { val } = await millrace('train llama --data data --out run --steps 2', ...small);
  const whole = await millrace('eval run --set eval.windows=none');
  expect([val.tokens, val.split_tokens, whole.tokens]).toEqual([800, 3200, 3200]);
  expect(val.baseline.loss).toBeCloseTo(whole.baseline.loss, 1);
});

describe('a run finds its data', () => {
  test('when the folder that holds both has moved, and says so when it is gone', async () => {
    const [before, after] = [join(scratch(), 'project'), join(scratch(), 'moved')];
    cpSync(join(formatOne('table'), 'shards'), join(before, 'data', 'birds'), { recursive: true });
    const { val } = await commandsIn(before).millrace(
      'train classifier --data data/birds --out runs/a --steps 2',
    );
    renameSync(before, after);
    const { millrace, refused } = commandsIn(join(after, 'runs'));
    expect(await millrace('eval a')).toEqual(val);
    expect((await millrace('train classifier --out a --steps 3')).steps).toBe(3);
    rmSync(join(after, 'data'), { recursive: true });
    expect(await refused('eval a')).toContain('Name its new place with --data');
  });

  test('also if the first release made it, which recorded no rows', async () => {
    const cwd = scratch();
    const { millrace, shared } = commandsIn(cwd);
    cpSync(formatOne('table'), cwd, { recursive: true });
    await millrace('sample table --count 100 --out raw');
    await millrace('convert table raw --label species --val-share 0.9 --seed 1 --out other');
    const left_out = await shared('other', ['shards'], ['numbers']);
    expect(left_out).toBeGreaterThan(50);
    expect((await millrace('eval run --data other')).held_out).toEqual({ known: true, left_out });
    rmSync(join(cwd, 'shards'), { recursive: true });
    expect((await millrace('eval run --data other')).held_out).toEqual({ known: false, left_out: 0 });
  });
});

test('where the pairs lie changes no recipe', async () => {
  const cwd = scratch();
  const steps = [];
  for (const [i, data] of ['data/simulated-pairs', 'elsewhere'].entries()) {
    cpSync(join(formatOne('pairs'), 'shards'), join(cwd, data), { recursive: true });
    const { millrace } = commandsIn(cwd);
    steps.push((await millrace(`train embedding --data ${data} --out run${i} --set model.hidden=[4]`)).steps);
  }
  expect(steps).toEqual([25, 25]);
});
