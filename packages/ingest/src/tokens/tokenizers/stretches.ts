// SentencePiece's vocabularies take a whole text as one word. It can be cut between any two characters that stand side
// by side in no token, which changes no id and gives words that are worth caching.

const pairAt = (text: string, at: number): number => (text.charCodeAt(at - 1) << 16) | text.charCodeAt(at);

export function stretchesBy(tokens: Iterable<string>): (text: string) => string[] {
  const pairs = new Set<number>();
  for (const token of tokens) for (let at = 1; at < token.length; at++) pairs.add(pairAt(token, at));
  return (text) => {
    const stretches: string[] = [];
    for (let start = 0, end = 1; end <= text.length; end++) {
      const splitsCharacter = (text.charCodeAt(end) & 0xfc00) === 0xdc00;
      if (end < text.length && (splitsCharacter || pairs.has(pairAt(text, end)))) continue;
      stretches.push(text.slice(start, end));
      start = end;
    }
    return stretches;
  };
}
