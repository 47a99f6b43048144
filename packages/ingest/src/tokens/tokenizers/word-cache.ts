const MOST_WORDS = 200_000;
const LONGEST_WORD = 64;

/** Text repeats its words, so most need no encoding. */
export class WordCache {
  private readonly known = new Map<string, readonly number[]>();

  constructor(private readonly encode: (word: string) => readonly number[]) {}

  append(word: string, ids: number[]): void {
    const { known } = this;
    let own = known.get(word);
    if (!own) {
      own = this.encode(word);
      if (known.size === MOST_WORDS) known.clear();
      if (word.length <= LONGEST_WORD) known.set(detached(word), own);
    }
    for (let i = 0; i < own.length; i++) ids.push(own[i]);
  }
}

/** A copy. V8 keeps a slice of 13 characters or more as a view, which holds the whole text in memory. */
const detached = (word: string): string => (word.length < 13 ? word : structuredClone(word));
