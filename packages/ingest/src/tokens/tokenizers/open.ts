import { addedTokensIn, withCompanions } from './companions.js';
import { huggingFaceTokenizer } from './hugging-face.js';
import { llama2cTokenizer } from './llama2c.js';
import { byteTokenizer, characterTokenizer } from './plain.js';
import type { Companions, StoredTokenizer, Tokenizer, TokenizerFormat, Vocabulary } from './tokenizer.js';

const OPENERS: Record<
  TokenizerFormat,
  (bytes: Uint8Array, companions: Companions) => Vocabulary | Promise<Vocabulary>
> = {
  characters: characterTokenizer,
  bytes: byteTokenizer,
  'llama2.c': llama2cTokenizer,
  huggingface: (bytes, companions) => huggingFaceTokenizer(bytes, addedTokensIn(companions)),
};

export async function openTokenizer({ format, bytes, companions = {} }: StoredTokenizer): Promise<Tokenizer> {
  return withCompanions({ ...(await OPENERS[format](bytes, companions)), format, bytes }, companions);
}
