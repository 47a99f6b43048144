// A tokenizer.json's added tokens are cut out of a text before the rest is split into words: some from the text as it
// is given, and the others once it is normalized.
import { escaped } from './pre-tokenizer.js';
import type { TextRange } from './tokenizer.js';

export interface AddedToken {
  readonly id: number;
  readonly content: string;
  readonly special?: boolean;
  readonly normalized?: boolean;
  /** It takes the white space before it, or after it. */
  readonly lstrip?: boolean;
  readonly rstrip?: boolean;
  readonly single_word?: boolean;
}

/** A token's id, or text with its offset. */
type OnPart = (part: number | string, at: number) => void;

const isSpace = (character = ''): boolean => /\p{White_Space}/u.test(character);

function splitterOf(
  tokens: ReadonlyMap<string, AddedToken>,
): (text: string, plain: readonly TextRange[], onPart: OnPart) => void {
  const longestFirst = [...tokens.keys()].filter(Boolean).sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map(escaped).join('|'), 'g');
  return (text, plain, onPart) => {
    let at = 0;
    for (const { 0: name, index } of longestFirst.length > 0 ? text.matchAll(pattern) : []) {
      const { id, special, lstrip, rstrip } = tokens.get(name) as AddedToken;
      let [start, end] = [index, index + name.length];
      if (special && plain.some(([from, to]) => start < to && end > from)) continue;
      while (lstrip && start > at && isSpace(text[start - 1])) start--;
      while (rstrip && isSpace(text[end])) end++;
      if (start > at) onPart(text.slice(at, start), at);
      onPart(id, start);
      at = end;
    }
    if (at < text.length) onPart(text.slice(at), at);
  };
}

export class AddedTokens {
  private readonly ids: ReadonlySet<number>;
  private readonly splitGiven: ReturnType<typeof splitterOf>;
  private readonly splitNormalized: ReturnType<typeof splitterOf>;
  private readonly normalizesSpecials: boolean;

  constructor(
    tokens: readonly AddedToken[],
    private readonly normalize = (text: string): string => text,
  ) {
    const [given, normalized] = [new Map<string, AddedToken>(), new Map<string, AddedToken>()];
    for (const token of tokens) {
      if (token.normalized ?? !token.special) normalized.set(normalize(token.content), token);
      else given.set(token.content, token);
    }
    this.ids = new Set(tokens.map(({ id }) => id));
    [this.splitGiven, this.splitNormalized] = [splitterOf(given), splitterOf(normalized)];
    this.normalizesSpecials = [...normalized.values()].some(({ special }) => special);
  }

  has(id: number): boolean {
    return this.ids.has(id);
  }

  /** Gives the added tokens' ids, and the normalized text between them. Special tokens within `plain` are text. */
  split(
    text: string,
    plain: readonly TextRange[],
    onPart: (part: number | string, isFirst: boolean) => void,
  ): void {
    const { normalize } = this;
    this.splitGiven(text, plain, (section, at) => {
      if (typeof section === 'number') return onPart(section, at === 0);
      const moved = (offset: number): number =>
        offset <= at ? 0 : normalize(section.slice(0, offset - at)).length;
      const ranges = (this.normalizesSpecials ? plain : [])
        .filter(([from, to]) => from < at + section.length && to > at)
        .map(([from, to]): TextRange => [moved(from), moved(to)]);
      this.splitNormalized(normalize(section), ranges, (part, offset) => onPart(part, at + offset === 0));
    });
  }
}
