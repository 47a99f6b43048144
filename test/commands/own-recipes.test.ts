// Kinds and recipes from modules outside the repository. test/install kills and resumes one.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json, refusal, ROOT, set } from '#support/command.js';
import { folderOf } from '#support/scratch.js';
import { simulatedVisits } from '#support/visits.js';
import { beforeAll, describe, expect, test } from 'vitest';

const example = (name) => readFileSync(join(ROOT, 'examples', name));
// Nothing is installed in this folder.
const cwd = folderOf({
  'package.json': '{ "type": "module" }',
  'events.js': example('event-logs.js'),
  'regression.js': example('table-regression.js'),
  'both.js': "export * from './events.js';\nexport { default } from './regression.js';",
  'broken.js': 'export const = 1;',
  'misnamed.js': "import { defineRecipe } from '@millrace/recipes';\ndefineRecipe({ name: 'grp' });",
  'visits/a.jsonl': `${simulatedVisits(600)}not JSON\n`,
});
const millrace = (...args) => json(args, { cwd });
const refused = (...args) => refusal(args, { cwd });
const OWN = ['--model', './events.js'];

describe('a kind and a network of layers', () => {
  let converted, trained;
  beforeAll(async () => {
    converted = await millrace('convert', './events.js', 'visits');
    trained = await millrace('train', './events.js', ...set({ 'model.hidden': 8, 'train.epochs': 4 }));
  });

  test('convert, train and score', async () => {
    expect(converted.out).toBe(join('data', 'visits'));
    expect([converted.rows.train + converted.rows.val, Object.values(converted.skipped)]).toEqual([600, [1]]);
    expect(trained.steps).toBe(4 * Math.ceil(converted.rows.train / 32));
    expect(trained.val).toMatchObject({ held_out: { known: true, left_out: 0 } });
    expect(trained.val.accuracy).toBeGreaterThan(0.85);
    expect(await millrace('eval', '--last', ...OWN)).toEqual(trained.val);
  });

  test('are inspected and reported without their module, and exported with it', async () => {
    expect(await millrace('inspect', 'data/visits')).toMatchObject({ kind: 'visits', rows: converted.rows });
    expect(await millrace('inspect', 'runs/purchase')).toMatchObject({
      model: 'purchase',
      settings: { model: { hidden: 8 } },
    });
    await millrace('report', 'runs/purchase', '--out', 'report.html');
    expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain('accuracy');
    await millrace(
      'export',
      'runs/purchase',
      '--last',
      ...OWN,
      '--format',
      'safetensors',
      '--out',
      'w.safetensors',
    );
    expect(await millrace('eval', 'w.safetensors', ...OWN, '--data', 'data/visits')).toEqual(trained.val);
  });

  test('leave trained rows out of a score, and take a length in steps', async () => {
    await millrace('convert', './both.js', 'visits', '--seed', 1, '--val-share', 0.5, '--out', 'other');
    const { held_out } = await millrace('eval', 'runs/purchase', ...OWN, '--data', 'other');
    expect(held_out.left_out).toBeGreaterThan(200);
    const tuned = await millrace(
      'train',
      './both.js#purchase',
      '--init',
      'w.safetensors',
      '--out',
      'tuned',
      '--steps',
      200,
    );
    expect([tuned.steps, existsSync(tuned.weights)]).toEqual([200, true]);
  });

  test.each([
    ['eval runs/purchase', 'Name the module that exports its recipe, as in --model'],
    ['eval runs/purchase --model ./regression.js', 'holds purchase weights, not regression'],
    ['predict runs/purchase visits', 'loadModel'],
    ['train ./events.js --out x --set model.hiden=3', 'Did you mean model.hidden?'],
    ['train ./events.js --out x --set model.hidden=wide', 'model.hidden cannot be "wide"'],
    ['train ./both.js', 'Choose one, as in ./both.js#'],
    ['train ./missing.js', 'there is no such module'],
    ['train ./broken.js', 'cannot be loaded: SyntaxError'],
    ['train ./misnamed.js', 'a built-in model has that name'],
    ['convert ./regression.js visits', 'exports no kind'],
    ['convert ./events.js', 'Name the input'],
  ])('%s is refused', async (line, message) => expect(await refused(...line.split(' '))).toContain(message));
});

test('a regression on a table encodes other rows as it did its own', async () => {
  const convert = (raw, ...flags) =>
    millrace('convert', 'table', raw, '--label', 'height_cm', '--numeric-label', ...flags);
  await millrace('sample', 'table', '--count', 600, '--out', 'plants');
  await millrace('sample', 'table', '--count', 200, '--seed', 1, '--out', 'new');
  await millrace('sample', 'table', '--count', 20, '--seed', 2, '--out', 'few');
  await convert('plants', '--val', 'new');
  const { val } = await millrace('train', './regression.js', '--steps', 100);
  // The species explains about two thirds of the variance in height.
  expect(val.loss).toBeLessThan(0.5);
  // The same validation rows, in a set whose own means and deviations differ.
  await convert('few', '--val', 'new', '--out', 'other-table');
  const flags = ['--last', '--model', './regression.js', '--data', 'other-table'];
  expect((await millrace('eval', 'runs/regression', ...flags)).loss).toBeCloseTo(val.loss, 5);

  await millrace('convert', 'table', 'new', ...'--label height_cm --text height_cm --out classes'.split(' '));
  expect(await refused('eval', 'runs/regression', ...flags, '--data', 'classes')).toContain(
    'with --numeric-label',
  );
  expect(await refused('train', 'classifier', '--data', 'data/table')).toContain(
    'a classifier needs classes',
  );
});
