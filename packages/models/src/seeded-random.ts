import type { Random } from '@millrace/core';

/** TensorFlow.js seeds its dropout, initialisers and random tensors from Math.random, so `work` gets a seeded one. */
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
