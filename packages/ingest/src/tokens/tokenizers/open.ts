import { withCompanions } from './companions.js';
import { huggingFaceTokenizer } from './hugging-face.js';
import { llama2cTokenizer } from './llama2c.js';
import { byteTokenizer, characterTokenizer } from './plain.js';
import type { StoredTokenizer, Tokenizer, TokenizerFormat, Vocabulary } from './tokenizer.js';

const OPENERS: Record<TokenizerFormat, (bytes: Uint8Array) => Vocabulary | Promise<Vocabulary>> = {
  characters: characterTokenizer,
  bytes: byteTokenizer,
  'llama2.c': llama2cTokenizer,
  huggingface: huggingFaceTokenizer,
};

export async function openTokenizer({ format, bytes, companions = {} }: StoredTokenizer): Promise<Tokenizer> {
  return withCompanions({ ...(await OPENERS[format](bytes)), format, bytes }, companions);
}
