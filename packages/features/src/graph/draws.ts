import { randomFor } from '@millrace/core';

/** A hash of one 32-bit word. */
export function mix(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x21f0aaad);
  word = Math.imul(word ^ (word >>> 15), 0x735a2d97);
  return word ^ (word >>> 15);
}

/**
 * A stream of its own for each of millions of edges, at the cost of two hashes where `randomFor` costs
 * microseconds. An edge's negative then does not depend on which batch or process it falls in.
 */
export class Draws {
  private readonly key: number;
  private state = 0;

  constructor(...keys: readonly (number | string)[]) {
    this.key = randomFor(...keys).below(2 ** 32) | 0;
  }

  startAt(place: number): this {
    this.state = mix(this.key + mix(place));
    return this;
  }

  /** Uniform in [0, 1). */
  float(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return (mix(this.state) >>> 0) / 2 ** 32;
  }

  below(count: number): number {
    return Math.floor(this.float() * count);
  }
}
