import { readWeightsFile } from '@millrace/models';
import { lastValueFrom, toArray } from 'rxjs';
import { afterEach, expect, test, vi } from 'vitest';
import { storyShards } from '#support/llama';
import { scratch } from '#support/scratch';
import { fit, llama } from '../index.js';

afterEach(() => vi.unstubAllEnvs());

const data = await storyShards();

async function run(loop, out = scratch()) {
  const settings = {
    model: { dim: 16, n_layers: 3, n_heads: 2, max_seq_len: 32, dropout: 0.2 },
    train: { batch_size: 7, steps: 4, val_every: 2, val_steps: 2, ...loop },
    optimizer: { name: 'sgd', lr: 0.5 },
    schedule: { name: 'constant' },
    eval: { windows: 1 },
    threads: 1,
  };
  const events = await lastValueFrom(fit(llama, { data, out, settings }).pipe(toArray()));
  const { weights } = await readWeightsFile(events.at(-1).weights);
  return {
    values: [...weights.values()].flatMap(({ values }) => [...values]),
    validation: events.findLast(({ type }) => type === 'validation').val.loss,
    said: events.map(({ message }) => message ?? '').join(' '),
  };
}

test('a batch that does not fit is split and recomputed, with the same result, and resumes so', async () => {
  const [whole, out] = [await run({}), scratch()];
  expect((await run({ recompute: true })).values).toEqual(whole.values);

  vi.stubEnv('MILLRACE_MEMORY', '0.00017');
  const split = await run({});
  expect(split.said).toMatch(/in \d pieces.*computed again/);
  expect(Math.max(...split.values.map((value, i) => Math.abs(value - whole.values[i])))).toBeLessThan(1e-5);
  expect(split.validation).toBeCloseTo(whole.validation, 5);

  await run({ steps: 2 }, out);
  vi.unstubAllEnvs();
  expect((await run({}, out)).values).toEqual(split.values);
});
