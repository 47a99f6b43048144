// Backpressure for RxJS, which has none. While a source made by `fromPull` delivers a value, a consumer made
// by `toPull` can put a hold on it. That reaches through any synchronous operator between the two (map,
// filter, tap, take, concat, ...). Asynchronous work belongs in `pacedMap` or `pullStage`: `concatMap` takes
// a value without asking the source to wait, and a backlog that fills the memory ends in an error.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Observable, type OperatorFunction, type Subscriber, tap } from 'rxjs';
import { backlogGuard } from './backlog.js';

/** Going round the event loop for every value would take a twentieth of a small model's step. */
const LONGEST_TURN_MS = 5;

/** The holds on the source that is delivering right now. */
let currentHolds: Promise<void>[] | undefined;

interface Consumer {
  received: number;
}

/** The `toPull` that a source which is subscribed to right now will feed. */
let currentConsumer: Consumer | undefined;

function feeding<T>(consumer: Consumer | undefined, work: () => T): T {
  const outer = currentConsumer;
  currentConsumer = consumer;
  try {
    return work();
  } finally {
    currentConsumer = outer;
  }
}

function deliver<T>(subscriber: Subscriber<T>, value: T, consumer: Consumer | undefined): Promise<void>[] {
  const outer = currentHolds;
  const holds: Promise<void>[] = (currentHolds = []);
  try {
    feeding(consumer, () => subscriber.next(value));
  } finally {
    currentHolds = outer;
  }
  return holds;
}

/**
 * A function that is told whether each of a source's values was held. One that was not is dropped, as by `filter`, or
 * waits inside an operator. The latter shows when the consumer receives values all the same.
 */
function paceCheck(consumer: Consumer): (isHeld: boolean) => void {
  const guard = backlogGuard();
  let [unheld, receivedBefore] = [0, consumer.received];
  return (isHeld) => {
    if (isHeld) [unheld, receivedBefore] = [0, consumer.received];
    else unheld++;
    const late = consumer.received - receivedBefore;
    guard(late > 0 ? unheld - late : 0);
  };
}

/**
 * An Observable that takes the next value only when its consumers are ready. Unsubscribing aborts `signal`
 * and ends the iterator, so a generator's `finally` releases what it holds.
 */
export function fromPull<T>(open: (signal: AbortSignal) => AsyncIterable<T> | Iterable<T>): Observable<T> {
  return new Observable<T>((subscriber) => {
    const unsubscribed = new AbortController();
    const consumer = currentConsumer;
    const checkPace = consumer && paceCheck(consumer);
    async function pump(): Promise<void> {
      let lastTurn = -Infinity;
      for await (const value of open(unsubscribed.signal)) {
        const holds = deliver(subscriber, value, consumer);
        checkPace?.(holds.length > 0);
        for (const hold of holds) await hold;
        // A loop of resolved promises would never let a signal handler or a timer run.
        if (performance.now() - lastTurn > LONGEST_TURN_MS) {
          await nextTurn();
          lastTurn = performance.now();
        }
        if (subscriber.closed) break;
      }
    }
    // What the iterator subscribes to for itself does not feed the consumer, and what follows this source does.
    feeding(undefined, pump).then(
      () => feeding(consumer, () => subscriber.complete()),
      (error: unknown) => subscriber.error(error),
    );
    return () => unsubscribed.abort();
  });
}

/** Iterates an Observable, which works one value ahead of the loop. Aborting `signal` ends the loop. */
export async function* toPull<T>(source: Observable<T>, signal?: AbortSignal): AsyncGenerator<T, void> {
  interface Link {
    value: T;
    release: () => void;
    next?: Link;
  }
  let first: Link | undefined;
  let last: Link | undefined;
  let ending: { error?: unknown } | undefined;
  let wake = (): void => {};
  const end = (how: { error?: unknown }): void => {
    ending = how;
    wake();
  };
  const [consumer, guard] = [{ received: 0 }, backlogGuard()];
  let taken = 0;
  const guarded = source.pipe(
    tap(() => {
      consumer.received++;
      guard(currentHolds ? 0 : consumer.received - taken);
    }),
  );
  const subscription = feeding(consumer, () =>
    guarded.subscribe({
      next(value) {
        const link: Link = { value, release: () => {} };
        currentHolds?.push(new Promise((release) => (link.release = release)));
        if (first && last) last.next = link;
        else first = link;
        last = link;
        wake();
      },
      error: (error: unknown) => end({ error }),
      complete: () => end({}),
    }),
  );
  const onAbort = (): void => wake();
  signal?.addEventListener('abort', onAbort);
  try {
    while (!signal?.aborted) {
      if (first) {
        const { value, release, next } = first;
        first = next;
        taken++;
        release();
        yield value;
      } else if (ending) {
        if ('error' in ending) throw ending.error;
        return;
      } else {
        await new Promise<void>((resolve) => (wake = resolve));
      }
    }
  } finally {
    signal?.removeEventListener('abort', onAbort);
    subscription.unsubscribe();
    for (; first; first = first.next) first.release();
  }
}

/** Makes an operator, with backpressure on both sides, from an async generator function. */
export function pullStage<In, Out>(
  stage: (input: AsyncIterable<In>) => AsyncIterable<Out>,
): OperatorFunction<In, Out> {
  return (source) => fromPull((signal) => stage(toPull(source, signal)));
}

/** `pacedMap` for an iterator. */
export async function* mapInOrder<In, Out>(
  input: AsyncIterable<In>,
  work: (value: In) => Out | Promise<Out>,
  concurrency: number,
): AsyncGenerator<Out> {
  const pending: Promise<Out>[] = [];
  for await (const value of input) {
    const result = Promise.resolve(value).then(work);
    // A failure is thrown in its turn; until then it must not count as unhandled.
    result.catch(() => {});
    pending.push(result);
    if (pending.length >= concurrency) yield await pending.splice(0, 1)[0];
  }
  for (const result of pending) yield await result;
}

/** Like `concatMap` over promises, with at most `concurrency` calls under way and results in order. */
export function pacedMap<In, Out>(
  work: (value: In) => Out | Promise<Out>,
  concurrency = 1,
): OperatorFunction<In, Out> {
  return pullStage((input) => mapInOrder(input, work, concurrency));
}
