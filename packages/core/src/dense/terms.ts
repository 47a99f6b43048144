// What texts that are too many to be categories have in common: their words, or the first characters of a code.

export type TermKind = 'words' | 'prefixes';

const LONGEST_PREFIX = 4;
/** Scripts without spaces give each character. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{M}]){1,40}|\p{Nd}+/gu;

/** In lower case, with repeats. Every number is the word 0, so that no id or row number gets in as a word. */
export function termsIn(text: string, kind: TermKind): string[] {
  const plain = text.normalize('NFKC').toLowerCase();
  if (kind === 'words') return plain.replace(/\p{Nd}+/gu, '0').match(WORD) ?? [];
  const start = [...plain.slice(0, 2 * LONGEST_PREFIX)].slice(0, LONGEST_PREFIX);
  return start.map((_, last) => start.slice(0, last + 1).join(''));
}
