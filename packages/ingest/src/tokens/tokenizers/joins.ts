// How SentencePiece and BPE encode a word: keep joining the best pair of neighbours, and the leftmost on a tie.
import { Heap } from './heap.js';
import { PairTable } from './pair-table.js';

export interface Joins<Part> {
  /** A whole number, of which 0 is the best, or -1 if the two do not join. */
  rankOf(left: Part, right: Part): number;
  joined(left: Part, right: Part, rank: number): Part;
}

const isLower = (a: number, b: number): boolean => a < b;

/** What is left of `parts`, which it overwrites, when no neighbours join. A word can be a whole line, hence the heap. */
export function joinedParts<Part>(parts: Part[], joins: Joins<Part>): Part[] {
  const { length } = parts;
  // By where each part starts: where it ends, where the one before starts, and the rank of its join with the next.
  const [ends, before, ranks] = [Array<number>(length), Array<number>(length), Array<number>(length)];
  // Each is a rank times the length, plus where the pair starts.
  const offers = new Heap(isLower);
  function offer(left: number): void {
    const right = ends[left];
    const rank = (ranks[left] = right < length ? joins.rankOf(parts[left], parts[right]) : -1);
    if (rank >= 0) offers.push(rank * length + left);
  }
  for (let at = 0; at < length; at++) {
    ends[at] = at + 1;
    before[at] = at - 1;
    offer(at);
  }
  for (let best = offers.pop(); best !== undefined; best = offers.pop()) {
    const left = best % length;
    if (ranks[left] * length + left !== best) continue;
    const right = ends[left];
    parts[left] = joins.joined(parts[left], parts[right], ranks[left]);
    ranks[right] = -1;
    ends[left] = ends[right];
    if (ends[left] < length) before[ends[left]] = left;
    if (left > 0) offer(before[left]);
    offer(left);
  }
  let kept = 0;
  for (let at = 0; at < length; at = ends[at]) parts[kept++] = parts[at];
  return parts.slice(0, kept);
}

/** Tokens are their ids. One that the vocabulary lacks has a number below 0. */
export interface Merger {
  readonly merge: (word: string) => number[];
  readonly nameOf: (token: number) => string;
}

/** By a tokenizer.json's merges, the first of which is the best. */
export function mergerOf(
  merges: readonly (string | readonly string[])[],
  ids: ReadonlyMap<string, number>,
  names: readonly (string | undefined)[],
): Merger {
  const [strangers, strangeNames] = [new Map<string, number>(), [] as string[]];
  function tokenOf(name: string): number {
    let token = ids.get(name) ?? strangers.get(name);
    if (token === undefined) strangers.set(name, (token = -strangeNames.push(name)));
    return token;
  }
  const ranks = new PairTable(merges.length);
  const results = Int32Array.from(merges, (merge, rank) => {
    const [left, right] = typeof merge === 'string' ? merge.split(' ') : merge;
    ranks.set(tokenOf(left), tokenOf(right), rank);
    return tokenOf(left + right);
  });
  const joins: Joins<number> = {
    rankOf: (left, right) => ranks.get(left, right),
    joined: (_left, _right, rank) => results[rank],
  };
  const byCharacter: (number | undefined)[] = [];
  return {
    merge(word) {
      const tokens: number[] = [];
      for (let at = 0; at < word.length; at++) {
        const point = word.codePointAt(at) as number;
        if (point > 0xffff) at++;
        tokens.push((byCharacter[point] ??= tokenOf(String.fromCodePoint(point))));
      }
      return joinedParts(tokens, joins);
    },
    nameOf: (token) => (token < 0 ? strangeNames[-1 - token] : (names[token] as string)),
  };
}
