// SentencePiece's way of encoding a word: keep joining the best-scoring pair of neighbours.
import { Heap } from './heap.js';

interface Join {
  readonly score: number;
  /** Where the two parts start, and where the second ends. */
  readonly left: number;
  readonly right: number;
  readonly end: number;
}

/** Best first, and leftmost on a tie. A word can be a whole line, in a script without spaces. */
const precedes = (a: Join, b: Join): boolean => a.score > b.score || (a.score === b.score && a.left < b.left);

/** The parts that are left when no two neighbours make a piece, which is whatever has a score. */
export function joinedParts(word: string, scoreOf: (piece: string) => number | undefined): string[] {
  // By where each part starts: where it ends (0 once it is joined to the one before), and where that one starts.
  const [ends, before] = [new Int32Array(word.length), new Int32Array(word.length + 1)];
  const joins = new Heap(precedes);
  function offer(right: number): void {
    if (right === 0 || right === word.length) return;
    const [left, end] = [before[right], ends[right]];
    const score = scoreOf(word.slice(left, end));
    if (score !== undefined) joins.push({ score, left, right, end });
  }
  let at = 0;
  for (const character of word) {
    before[(ends[at] = at + character.length)] = at;
    offer(at);
    at = ends[at];
  }
  for (let join = joins.pop(); join; join = joins.pop()) {
    const { left, right, end } = join;
    if (ends[left] !== right || ends[right] !== end) continue;
    [ends[left], ends[right], before[end]] = [end, 0, left];
    offer(left);
    offer(end);
  }
  const parts: string[] = [];
  for (let start = 0; start < word.length; start = ends[start]) parts.push(word.slice(start, ends[start]));
  return parts;
}
