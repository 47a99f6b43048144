export type { ConvertEvent, ConvertOptions } from './conversion/request.js';
export {
  convertGames,
  type ConvertGamesOptions,
  readGames,
  type ReadGamesOptions,
  writeGames,
  type WriteGamesOptions,
} from './games/convert.js';
export { type GameSoFar, readGamesSoFar } from './games/games-so-far.js';
export type { ReadOptions } from './inputs/list-files.js';
export type { Skipped, SkipReason } from './skip.js';
export { convertTokens, type ConvertTokensOptions } from './tokens/convert.js';
export { readTokenizer, tokenizerOfMetadata, tokenizerOfShards } from './tokens/tokenizers/find.js';
export type { Tokenizer } from './tokens/tokenizers/tokenizer.js';
export type { GraphConfig } from './graph/config.js';
export { convertGraph, type ConvertGraphOptions } from './graph/convert.js';
export { convertPairs, type ConvertPairsOptions } from './pairs/convert.js';
export type { EmbedderOptions } from './pairs/preprocessing.js';
export { convertTable, type ConvertTableOptions } from './table/convert.js';
export { convertImages, type ConvertImagesOptions } from './images/convert.js';
export type { SampleOptions } from './conversion/request.js';
export { shareConversion } from './conversion/share.js';
export { sampleGames } from './games/sample.js';
export { sampleGraph } from './graph/sample.js';
export { sampleImages } from './images/sample.js';
export { samplePairs } from './pairs/sample.js';
export { SAMPLE_LABEL, sampleTable } from './table/sample.js';
export { sampleStories } from './tokens/sample.js';
export { npyHeader } from './pairs/npy.js';
