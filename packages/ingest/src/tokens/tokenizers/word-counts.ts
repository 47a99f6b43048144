// How often each word of a corpus occurs, in bounded memory.
import { gpt2Words } from './byte-level.js';
import { escaped } from './pre-tokenizer.js';

export const SPECIAL_TOKENS = ['<|endoftext|>', '<|im_start|>', '<|im_end|>'];
const SPECIAL = new RegExp(SPECIAL_TOKENS.map(escaped).join('|'));
/** A longer word counts as several, so that a run of one letter cannot make tokens of any length. */
const LONGEST_WORD = 256;
const STRETCHES = new RegExp(`.{1,${LONGEST_WORD}}`, 'gsu');
/** About 700,000 English words. */
const MOST_BYTES = 2 ** 23;

const bytesOf = (word: string): number => Buffer.byteLength(word) + 1;

export function countWords(texts: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  const add = (word: string): unknown => counts.set(word, (counts.get(word) ?? 0) + 1);
  for (const text of texts)
    for (const section of text.split(SPECIAL))
      for (const word of gpt2Words(section)) {
        if (word.length > LONGEST_WORD) word.match(STRETCHES)?.forEach(add);
        else add(word);
      }
  return counts;
}

export class WordCounts {
  readonly counts = new Map<string, number>();
  private bytes = 0;

  constructor(private readonly mostBytes = MOST_BYTES) {}

  add(more: ReadonlyMap<string, number>): void {
    const { counts } = this;
    for (const [word, count] of more) {
      const known = counts.get(word);
      if (known === undefined) this.bytes += bytesOf(word);
      counts.set(word, (known ?? 0) + count);
      if (this.bytes > this.mostBytes) this.forgetRarest();
    }
  }

  /** Frees a quarter of the room. Of equally rare words the oldest go first, as they have had longest to recur. */
  private forgetRarest(): void {
    const { counts } = this;
    const bytesByCount = new Map<number, number>();
    for (const [word, count] of counts)
      bytesByCount.set(count, (bytesByCount.get(count) ?? 0) + bytesOf(word));
    let [threshold, excess] = [0, this.mostBytes / 4];
    for (const [count, bytes] of [...bytesByCount].sort(([a], [b]) => a - b)) {
      threshold = count;
      if (bytes >= excess) break;
      excess -= bytes;
    }
    for (const [word, count] of counts) {
      if (count > threshold || (count === threshold && excess <= 0)) continue;
      if (count === threshold) excess -= bytesOf(word);
      this.bytes -= bytesOf(word);
      counts.delete(word);
    }
  }
}
