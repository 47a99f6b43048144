// Seeded randomness with no state to save: each use names its own stream, such as (seed, 'seats', epoch, row).
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plusFromState } from 'pure-rand/generator/xoroshiro128plus';

export interface Random {
  /** Uniform in [0, 1). */
  float(): number;
  /** A whole number in [0, count). */
  below(count: number): number;
}

/** MurmurHash3's finaliser, so that neighbouring keys give unrelated streams. */
function scramble(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return word ^ (word >>> 16);
}

const LANES = [1, 2, 3, 4].map(scramble);

/** The same keys always give the same stream. */
export function randomFor(...keys: readonly (number | string)[]): Random {
  const name = keys.join('\0');
  let [a, b, c, d] = LANES;
  for (let i = 0; i < name.length; i++) {
    const code = name.charCodeAt(i);
    a = scramble(a + code);
    b = scramble(b + code);
    c = scramble(c + code);
    d = scramble(d + code);
  }
  const generator = xoroshiro128plusFromState([a, b, c, d]);
  return { float: () => uniformFloat64(generator), below: (count) => uniformInt(generator, 0, count - 1) };
}

/** The numbers 0 to count - 1 in random order. */
export function permutation(count: number, random: Random): Uint32Array {
  const order = new Uint32Array(count);
  for (let i = 0; i < count; i++) {
    const j = random.below(i + 1);
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}
