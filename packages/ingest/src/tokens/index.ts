export { convertTokens, type ConvertTokensOptions } from './convert.js';
export { readTokenizer, tokenizerOfMetadata, tokenizerOfShards } from './tokenizers/find.js';
export type { Tokenizer } from './tokenizers/tokenizer.js';
