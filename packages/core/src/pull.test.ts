import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import {
  asapScheduler,
  bufferCount,
  concat,
  concatMap,
  delay,
  filter,
  from,
  lastValueFrom,
  map,
  mergeMap,
  range,
  take,
  toArray,
  zip,
} from 'rxjs';
import { expect, test, vi } from 'vitest';
import { fromPull, pacedMap, pullStage, toPull } from './pull.js';

function counter(limit = Infinity) {
  const state = { made: 0, closed: false };
  const values = fromPull(function* () {
    try {
      while (state.made < limit) yield state.made++;
    } finally {
      state.closed = true;
    }
  });
  return { state, values };
}

test('a slow consumer holds the source back, through ordinary operators', async () => {
  const { state, values } = counter();
  const piped = concat(counter(0).values, values).pipe(
    filter((value) => value % 2 === 0),
    map((value) => value / 2),
  );
  for await (const value of toPull(piped)) {
    await sleep(2);
    expect(state.made).toBeLessThanOrEqual(2 * value + 3);
    if (value === 20) break;
  }
  await expect.poll(() => state.closed).toBe(true);
});

test('pacedMap keeps order and limits the calls under way', async () => {
  let running = 0;
  let most = 0;
  const slowly = async (value) => {
    most = Math.max(most, ++running);
    await sleep((value * 7) % 5);
    running--;
    return value;
  };
  const { state, values } = counter();
  const seen = await lastValueFrom(values.pipe(pacedMap(slowly, 3), take(30), toArray()));
  expect(seen).toEqual([...Array(30).keys()]);
  expect(most).toBe(3);
  expect(state.made).toBeLessThan(40);
  await expect.poll(() => state.closed).toBe(true);
});

test('an error reaches the subscriber and closes the source', async () => {
  const { state, values } = counter();
  const failing = pacedMap((value) => (value === 3 ? Promise.reject(new Error('three')) : value), 2);
  await expect(lastValueFrom(values.pipe(failing))).rejects.toThrow('three');
  await expect.poll(() => state.closed).toBe(true);
});

test('unsubscribing ends a stage that is waiting for input', async () => {
  let closed = false;
  const stalled = fromPull(async function* () {
    yield await new Promise(() => {});
  });
  const stage = pullStage(async function* (input) {
    try {
      yield* input;
    } finally {
      closed = true;
    }
  });
  const subscription = stalled.pipe(stage).subscribe();
  await sleep(5);
  subscription.unsubscribe();
  await expect.poll(() => closed).toBe(true);
});

test('a long backlog from a source that cannot wait does not overflow the stack', async () => {
  let count = 0;
  for await (const value of toPull(range(200_000))) count += Number(value === count);
  expect(count).toBe(200_000);
});

test('an endless source lets timers run', async () => {
  const { state, values } = counter();
  const subscription = values.subscribe();
  await sleep(5);
  subscription.unsubscribe();
  expect(state.made).toBeGreaterThan(0);
});

const memory = vi.hoisted(() => ({ used_heap_size: 0, external_memory: 0 }));
vi.mock('node:v8', () => ({ getHeapStatistics: () => memory }));

/** Each value counts as 8 MB that are never freed. */
function* large() {
  for (let i = 0; i < 1000; i++) yield (memory.external_memory += 2 ** 23);
}

async function* slowly(values) {
  for (const value of values) yield await nextTurn(value);
}

/** It stalls at the first value for 200 turns of the event loop. */
async function countOf(source) {
  let count = 0;
  for await (const value of toPull(source)) {
    for (let turn = 0; count === 0 && turn < 200; turn++) await nextTurn();
    count += Number(value !== undefined);
  }
  return count;
}

const steady = fromPull(() => slowly(large()));
const later = concatMap(async (value) => nextTurn(await nextTurn(value)));

test.each([
  ['concatMap', steady.pipe(later)],
  ['concatMap after a first source', concat(counter(1).values, steady).pipe(later)],
  ['delay', steady.pipe(delay(0, asapScheduler))],
  ['zip', zip(steady, steady)],
  ['a source that cannot wait', from(slowly(large()))],
])('a backlog behind %s ends in an error that names the paced form', async (_, source) => {
  await expect(countOf(source)).rejects.toThrow(/ahead of its consumer.*pacedMap/);
});

test.each([
  ['small values through concatMap', counter(300).values.pipe(later), 300],
  ['small values through zip', zip(counter(300).values, counter(300).values), 300],
  ['a strict filter', fromPull(large).pipe(filter((_, i) => i % 500 === 0)), 2],
  ['gathering on purpose', fromPull(large).pipe(bufferCount(100)), 10],
  ['many values for one', counter(1).values.pipe(mergeMap(large)), 1000],
])('%s is left alone', async (_, source, count) => {
  expect(await countOf(source)).toBe(count);
});
