// Learns byte-pair merges from counted words. Each merge visits only the places where its pair stands, and ties are
// broken as in Hugging Face's Rust trainer, so that both learn the same merges.
import { BYTE_SPELLINGS } from './byte-level.js';
import { Heap } from './heap.js';

/** The first 256 symbols, which are the bytes in the order of their spellings. Each merge makes the next one. */
export const ALPHABET = BYTE_SPELLINGS.toSorted();
const SYMBOL_OF_BYTE = BYTE_SPELLINGS.map((spelling) => ALPHABET.indexOf(spelling));
const NONE = -1;

interface Pair {
  readonly left: number;
  readonly right: number;
  count: number;
  /** Its count when it went into the queue. Counts only fall after that. */
  queued: number;
  /** Where its left symbol stands or once stood, in order. */
  readonly places: number[];
}

/** All the words in one row, with NONE before and after each. A merged symbol stands at its first byte. */
function layOut(words: ReadonlyMap<string, number>): { symbols: Int32Array; weights: Uint32Array } {
  let length = 1;
  for (const word of words.keys()) length += Buffer.byteLength(word) + 1;
  const [symbols, weights] = [new Int32Array(length).fill(NONE), new Uint32Array(length)];
  let at = 1;
  for (const [word, count] of words) {
    for (const byte of Buffer.from(word)) [symbols[at], weights[at++]] = [SYMBOL_OF_BYTE[byte], count];
    at++;
  }
  return { symbols, weights };
}

/** The most frequent pair of symbols, again and again, until every word is one symbol. */
export function* mergesOf(words: ReadonlyMap<string, number>): Generator<[left: number, right: number]> {
  const { symbols, weights } = layOut(words);
  const before = symbols.map((_, at) => at - 1);
  const lengths = ALPHABET.map(() => 1);
  /** By their left symbol, and then their right. */
  const pairs = ALPHABET.map(() => new Map<number, Pair>());
  const queue = new Heap<Pair>((a, b) => (b.queued - a.queued || a.left - b.left || a.right - b.right) < 0);
  const created: Pair[] = [];

  /** Counts the pair that starts at `at` in, or with a `sign` of -1 out. */
  function count(at: number, sign: 1 | -1): void {
    const left = symbols[at];
    const right = left === NONE ? NONE : symbols[at + lengths[left]];
    if (right === NONE) return;
    let pair = pairs[left].get(right);
    if (!pair) {
      pairs[left].set(right, (pair = { left, right, count: 0, queued: 0, places: [] }));
      created.push(pair);
    }
    if (sign > 0) pair.places.push(at);
    if ((pair.count += sign * weights[at]) === 0) pairs[left].delete(right);
  }

  function enqueue(pair: Pair): void {
    if ((pair.queued = pair.count) > 0) queue.push(pair);
  }

  for (let at = 0; at < symbols.length; at++) count(at, 1);
  for (;;) {
    created.splice(0).forEach(enqueue);
    let best = queue.pop();
    for (; best && best.queued !== best.count; best = queue.pop()) enqueue(best);
    if (!best) return;
    const { left, right } = best;
    yield [left, right];
    const merged = lengths.push(lengths[left] + lengths[right]) - 1;
    pairs.push(new Map());
    for (const at of best.places) {
      const second = at + lengths[left];
      if (symbols[at] !== left || symbols[second] !== right) continue;
      count(before[at], -1);
      count(at, -1);
      count(second, -1);
      [symbols[at], symbols[second], before[at + lengths[merged]]] = [merged, NONE, at];
      count(before[at], 1);
      count(at, 1);
    }
  }
}
