// A model of a user's own on three ranks. Reports each case's outcome on each rank.
import { writeFileSync } from 'node:fs';
import { fromPull, UserError, withRanks } from '@millrace/core';
import { shareConversion } from '@millrace/ingest';
import { ownVariable, useDevice } from '@millrace/tensor';
import { latestCheckpoint, train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, toArray } from 'rxjs';

const { AbortController } = globalThis;
await useDevice({ device: 'cpu', threads: 1 });
const rank = await withRanks(async (ranks) => ranks.rank);

/** Each rank's rows: three, one and none. */
const ROWS = [[1, 2, 3], [10], []];

function broken() {
  throw new UserError('It broke.');
}

async function fit(out, { onBatch, onSlice, validate, settings, ...changes } = {}) {
  const [weight, rare, never] = [7 * rank, 1, 1].map((value) => ownVariable(Float32Array.of(value), []));
  const stop = new AbortController();
  const outcome = { steps: 0 };
  const model = {
    name: 'mean',
    parameters: new Map(Object.entries({ weight, rare, never })),
    slice(batch, share) {
      outcome.steps++;
      onSlice?.(outcome.steps, stop);
      return { ...batch, rows: ROWS[share.rank], samples: ROWS[share.rank].length };
    },
    score({ rows }) {
      const loss = tf.tensor(rows).sub(weight).square().mean();
      return { loss: rows.includes(10) ? loss.add(rare.mul(2)) : loss };
    },
    ...changes,
  };
  function* batches() {
    for (let position = 1; ; position++) {
      onBatch?.(position);
      yield { rows: ROWS.flat(), samples: 4, next: { epoch: 0, position } };
    }
  }
  const job = {
    model,
    out,
    data: { batchesPerEpoch: 100, batches: () => fromPull(batches) },
    settings: {
      train: { val_every: 4, checkpoint_every: 100 },
      optimizer: { name: 'sgd', lr: 0.5 },
      ...settings,
    },
    validate: async () => validate?.(stop) ?? { loss: 1 },
    signal: stop.signal,
  };
  try {
    const events = await withRanks((ranks) => lastValueFrom(train({ ...job, ranks }).pipe(toArray())));
    Object.assign(outcome, { events: events.length, reason: events.at(-1)?.reason });
  } catch (error) {
    outcome.error = error.message;
  }
  for (const [name, variable] of model.parameters) outcome[name] = variable.dataSync()[0];
  return { ...outcome, saved: (await latestCheckpoint(out)).checkpoint?.step };
}

const CASES = {
  exchanged: () =>
    withRanks(async (ranks) => {
      const values = new Float32Array(2 ** 24 + 1).fill(rank + 1);
      await ranks.sum(values);
      return {
        all: await ranks.all('x'.repeat(rank)),
        scattered: await ranks.scatter(rank === 0 ? [0, 10, 20] : undefined),
        collected: await ranks.collect(rank),
        sums: [0, -2, -1].map((at) => values.at(at)),
        localRank: ranks.localRank,
      };
    }),
  weighted: (out) => fit(out, { settings: { train: { steps: 1 } } }),
  async sparse(out) {
    const settings = { train: { steps: 1 }, optimizer: { name: 'sgd', lr: 0.5, weight_decay: 1 } };
    const { rare, never } = await fit(out, { settings });
    return { rare, never };
  },
  data: (out) =>
    fit(out, {
      onBatch: (count) => rank === 2 && count === 5 && broken(),
      settings: { train: { val_every: 50 } },
    }),
  validation: (out) => fit(out, { validate: rank === 2 ? broken : undefined }),
  'signal in a step': (out) =>
    fit(out, {
      onSlice: (step, stop) => rank === 1 && step === 4 && stop.abort(),
      settings: { train: { val_every: 50 } },
    }),
  'signal in a validation': (out) =>
    fit(out, { validate: (stop) => (rank === 2 ? stop.abort() : undefined) }),
  whole: (out) => fit(out, { slice: undefined }),
  spread: () =>
    withRanks((ranks) => {
      const stop = new AbortController();
      if (rank === 2) stop.abort(new Error('Stop.'));
      return shareConversion(ranks, { signal: stop.signal }, async ({ cluster }, signal) => {
        const module = `data:text/javascript,export const open = () => ({ run: async (task) => [task, process.pid] })`;
        const { run } = cluster.spread(
          (await import(module)).open(),
          { module, name: 'open' },
          { atOnce: 4 },
        );
        const results = await Promise.all(Array.from({ length: 30 }, (_, task) => run(task)));
        const pids = results.map(([, pid]) => pid);
        return {
          order: results.map(([task]) => task),
          byRank: [...new Set(pids)].map((pid) => pids.filter((other) => other === pid).length),
          stopped: signal.reason?.message,
        };
      });
    }),
};

const report = {};
for (const [name, run] of Object.entries(CASES)) {
  const outcome = await run(name);
  report[name] = await withRanks((ranks) => ranks.collect(outcome));
}
if (rank === 0) writeFileSync(process.argv[3], JSON.stringify(report));
