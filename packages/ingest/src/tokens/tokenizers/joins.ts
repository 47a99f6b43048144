// How SentencePiece and BPE encode a word: keep joining the best-scoring pair of neighbours.
import { Heap } from './heap.js';

/** What two neighbours become. */
interface Join<Part> {
  readonly score: number;
  readonly part: Part;
}

interface Offer<Part> {
  readonly join: Join<Part>;
  /** Where the two parts start, and where the second ends. */
  readonly left: number;
  readonly right: number;
  readonly end: number;
}

/** Best first, and leftmost on a tie. */
const precedes = (a: Offer<unknown>, b: Offer<unknown>): boolean =>
  a.join.score > b.join.score || (a.join.score === b.join.score && a.left < b.left);

/** What is left of `parts`, which it overwrites, when no neighbours join. A word can be a whole line, hence the heap. */
export function joinedParts<Part>(
  parts: Part[],
  joinOf: (left: Part, right: Part) => Join<Part> | undefined,
): Part[] {
  // By where each part starts: where it ends (0 once it is joined to the one before), and where that one starts.
  const ends = parts.map((_, at) => at + 1);
  const before = parts.map((_, at) => at - 1);
  const offers = new Heap<Offer<Part>>(precedes);
  function offer(left: number, right: number): void {
    const join = left >= 0 && right < parts.length && joinOf(parts[left], parts[right]);
    if (join) offers.push({ join, left, right, end: ends[right] });
  }
  for (let at = 1; at < parts.length; at++) offer(at - 1, at);
  for (let best = offers.pop(); best; best = offers.pop()) {
    const { join, left, right, end } = best;
    if (ends[left] !== right || ends[right] !== end) continue;
    parts[left] = join.part;
    ends[left] = end;
    ends[right] = 0;
    before[end] = left;
    offer(before[left], left);
    offer(left, end);
  }
  return parts.filter((_, at) => ends[at] > 0);
}

interface Token {
  readonly name: string;
  /** `undefined` for a character that the vocabulary lacks. */
  readonly id?: number;
  /** By the token that follows it. */
  joins?: Map<Token, Join<Token>>;
}

/** Gives a word's tokens by a tokenizer.json's merges, the first of which is the best. */
export function mergerOf(
  merges: readonly (string | readonly string[])[],
  ids: ReadonlyMap<string, number>,
): (word: string) => Token[] {
  const tokens = new Map<string, Token>();
  function tokenOf(name: string): Token {
    let token = tokens.get(name);
    if (!token) tokens.set(name, (token = { name, id: ids.get(name), joins: undefined }));
    return token;
  }
  merges.forEach((merge, rank) => {
    const [left, right] = typeof merge === 'string' ? merge.split(' ') : merge;
    (tokenOf(left).joins ??= new Map()).set(tokenOf(right), { score: -rank, part: tokenOf(left + right) });
  });
  return (word) => {
    const characters: Token[] = [];
    for (const character of word) characters.push(tokenOf(character));
    return joinedParts(characters, (left, right) => left.joins?.get(right));
  };
}
