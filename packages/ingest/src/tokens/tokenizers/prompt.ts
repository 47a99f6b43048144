// A prompt may have characters that the training text lacked, and so a tokenizer of characters lacks too.
import type { Tokenizer } from './tokenizer.js';

const MOST_NAMED = 8;
/** What editors and phones put in place of what was typed. */
const TYPED_AS: readonly [RegExp, string][] = [
  [/[‘’‚]/g, "'"],
  [/[“”„«»]/g, '"'],
  [/\p{Pd}/gu, '-'],
  [/\s/g, ' '],
];

/** Nearest first. */
function likenessesOf(character: string): string[] {
  const bare = character.normalize('NFKD').replace(/\p{M}/gu, '');
  const typed = TYPED_AS.reduce((text, [pattern, plain]) => text.replace(pattern, plain), bare);
  return [
    character.normalize('NFD'),
    typed,
    character.toLowerCase(),
    typed.toLowerCase(),
    typed.toUpperCase(),
  ];
}

function lacks(tokenizer: Tokenizer, character: string): boolean {
  if (tokenizer.format === 'characters') return tokenizer.idOf(character) === undefined;
  // A BPE with no token for unknown characters drops them.
  return (
    /\S/.test(character) &&
    tokenizer.idOf(character) === undefined &&
    tokenizer.encode(character).length === 0
  );
}

/** A character that the tokenizer lacks becomes the nearest that it has, or is left out, and `warn` is told. */
export function encodePrompt(tokenizer: Tokenizer, given: string, warn: (message: string) => void): number[] {
  const lackingIn = (text: string): string[] => [...new Set(text)].filter((one) => lacks(tokenizer, one));
  if (lackingIn(given).length === 0) return tokenizer.encode(given);
  const prompt = given.normalize();
  const changes = new Map(
    lackingIn(prompt).map((one) => [
      one,
      likenessesOf(one).find((other) => lackingIn(other).length === 0) ?? '',
    ]),
  );
  const said = Array.from(
    changes,
    ([from, to]) => `${JSON.stringify(from)} is ${to ? `read as ${JSON.stringify(to)}` : 'left out'}`,
  );
  if (said.length > MOST_NAMED) said.push(`and ${said.splice(MOST_NAMED).length} more`);
  if (said.length > 0)
    warn(
      `The tokenizer lacks characters of the prompt: ${said.join(', ')}. A model trained with --tokenizer bpe or bytes reads any text.`,
    );
  return tokenizer.encode(Array.from(prompt, (one) => changes.get(one) ?? one).join(''));
}
