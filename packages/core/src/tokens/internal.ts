export { COUNTS_ASSET, MAX_VOCABULARY, type Segment, TOKEN_COLUMN, tokensAbout } from './tokens.js';
export { LLAMA2C_HEADER_BYTES, LLAMA2C_LATER_MAGIC, llama2cHeader } from './llama2c-header.js';
