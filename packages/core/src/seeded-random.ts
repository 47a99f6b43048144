import { AsyncLocalStorage } from 'node:async_hooks';
import type { Random } from './random.js';

/** Users' code draws from Math.random, and so do TensorFlow.js's dropout and initialisers. `work` gets a seeded one. */
export function withSeededRandom<T>(open: () => Random, work: () => T): T {
  const own = Math.random;
  let random: Random | undefined;
  Math.random = () => (random ??= open()).float();
  try {
    return work();
  } finally {
    Math.random = own;
  }
}

const streams = new AsyncLocalStorage<Random>();
let [unseeded, waiting] = [Math.random, 0];

/** The same for work that awaits. Whatever else runs meanwhile draws nothing from `random`. */
export async function withSeededRandomAsync<T>(random: Random, work: () => T | Promise<T>): Promise<T> {
  if (waiting++ === 0)
    [unseeded, Math.random] = [Math.random, () => streams.getStore()?.float() ?? unseeded()];
  try {
    return await streams.run(random, work);
  } finally {
    if (--waiting === 0) {
      Math.random = unseeded;
      // It would slow every later promise.
      streams.disable();
    }
  }
}
