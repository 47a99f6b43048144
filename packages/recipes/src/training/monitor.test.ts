import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { convertTable, sampleTable } from '@millrace/ingest';
import { goalOfMetric } from '@millrace/train/internal';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { scratch } from '#support/scratch';
import { classifier, evaluate, fit } from '../index.js';

const [raw, data] = [scratch(), join(scratch(), 'plants')];
await lastValueFrom(sampleTable({ out: raw, count: 200 }));
await lastValueFrom(convertTable({ inputs: [raw], out: data, label: 'species', valShare: 0.4 }));

async function run(recipe, train, out) {
  const settings = { model: { hidden: [] }, train: { steps: 6, val_every: 2, ...train }, threads: 1 };
  const events = await lastValueFrom(fit(recipe, { data, out, settings }).pipe(toArray()));
  return { end: events.at(-1), validations: events.filter(({ type }) => type === 'validation') };
}

test("a figure that only eval gives is the whole split's, and ranks the checkpoints", async () => {
  const [out, name] = [scratch(), 'per_class.birch.f1'];
  const { end, validations } = await run(classifier, { monitor: name, val_steps: 1 }, out);
  const highest = Math.max(...validations.map(({ val }) => val[name]));
  expect(end.bestStep).toBe(validations.find(({ val }) => val[name] === highest).step);
  expect((await evaluate(classifier, { weights: out })).metrics.per_class.birch.f1).toBe(highest);
});

test('an unknown name is refused before there is a run', async () => {
  const out = join(scratch(), 'run');
  await expect(run(classifier, { monitor: 'val.labels' }, out)).rejects.toThrow(
    /cannot be val.labels: the val metrics are loss, accuracy, .*macro_f1/,
  );
  expect(existsSync(out)).toBe(false);
  await expect(run(classifier, { monitor: 'train.macro_f1', val_every: 100 }, out)).rejects.toThrow(
    'the train metrics are loss, accuracy',
  );
});

test('a recipe chooses its own monitor, but not for a run that began with another', async () => {
  const choosing = {
    ...classifier,
    defaults: { ...classifier.defaults, 'train.monitor': 'auto' },
    async prepare(network, shards, given, isAuto, log) {
      const monitor = isAuto('train.monitor') ? 'val.macro_f1' : given.train.monitor;
      return classifier.prepare(
        network,
        shards,
        { ...given, train: { ...given.train, monitor } },
        isAuto,
        log,
      );
    },
  };
  const older = scratch();
  await run(classifier, { steps: 2 }, older);
  expect((await run(choosing, {}, scratch())).validations[0].val).toHaveProperty('macro_f1');
  expect((await run(choosing, {}, older)).validations[0].val).not.toHaveProperty('macro_f1');
});

test.each([
  ['loss_by_round.E1', 'min'],
  ['by_family.drugs.loss', 'min'],
  ['rmse', 'min'],
  ['per_class.error.recall', 'max'],
  ['mrr', 'max'],
])('%s is best at its %s', (name, goal) => expect(goalOfMetric(name)).toBe(goal));
