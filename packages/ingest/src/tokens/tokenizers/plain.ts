// The tokenizers that need no training: a token for each character, or for each byte.
import { parseJson } from '@millrace/core/lean';
import { bpeJson, byteName, type StoredTokenizer, textOf, type Vocabulary } from './tokenizer.js';

export function storedCharacters(characters: readonly string[]): StoredTokenizer {
  return { format: 'characters', bytes: Buffer.from(JSON.stringify(characters)) };
}

export function characterTokenizer(bytes: Uint8Array): Vocabulary {
  const characters = parseJson(textOf(bytes)) as string[];
  const ids = new Map(characters.map((character, id) => [character, id]));
  function idOf(character: string): number {
    const id = ids.get(character);
    if (id !== undefined) return id;
    throw new Error(`${JSON.stringify(character)} is not among the tokenizer's ${ids.size} characters`);
  }
  return {
    size: characters.length,
    addsBos: false,
    stops: [],
    encode: (text) => Array.from(text, idOf),
    decode: (tokens) => tokens.map((id) => characters[id]).join(''),
    tokenOf: (id) => characters[id],
    idOf: (token) => ids.get(token),
    byteLengthOf: (id) => Buffer.byteLength(characters[id] ?? ''),
    toJson: () => bpeJson(characters),
  };
}

export function byteTokenizer(): Vocabulary {
  const names = Array.from({ length: 256 }, (_, byte) => byteName(byte));
  return {
    size: 256,
    addsBos: false,
    stops: [],
    encode: (text) => [...Buffer.from(text)],
    decode: (ids) => textOf(Uint8Array.from(ids)),
    tokenOf: (id) => names[id],
    idOf: (token) => (names.includes(token) ? names.indexOf(token) : undefined),
    byteLengthOf: () => 1,
    toJson: () => bpeJson(names),
  };
}
