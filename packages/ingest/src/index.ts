export { writeShards } from './conversion/pipeline.js';
export type {
  ConvertEvent,
  ConvertOptions,
  ReaderOptions,
  SampleOptions,
  WriteOptions,
} from './conversion/request.js';
export { shareConversion } from './conversion/share.js';
export type { BuiltInKind } from './conversion/storage.js';
export {
  convertGames,
  type ConvertGamesOptions,
  games,
  readGames,
  type ReadGamesOptions,
  writeGames,
} from './games/convert.js';
export { type GameSoFar, readGamesSoFar } from './games/games-so-far.js';
export { sampleGames } from './games/sample.js';
export type { GraphConfig } from './graph/config.js';
export { convertGraph, type ConvertGraphOptions, readEdges, type ReadEdgesOptions } from './graph/convert.js';
export { sampleGraph } from './graph/sample.js';
export { graph, type NamedEdge } from './graph/storage.js';
export {
  convertImages,
  type ConvertImagesOptions,
  readImages,
  type ReadImagesOptions,
} from './images/convert.js';
export { sampleImages } from './images/sample.js';
export { images, type LabelledImage } from './images/storage.js';
export type { ReadOptions } from './inputs/list-files.js';
export { convertRows, readRows } from './own/convert.js';
export { convertPairs, type ConvertPairsOptions, readPairs, type ReadPairsOptions } from './pairs/convert.js';
export type { EmbedderOptions } from './pairs/preprocessing.js';
export { samplePairs } from './pairs/sample.js';
export { type Pair, pairs } from './pairs/storage.js';
export type { Skipped, SkipReason } from './skip.js';
export { convertTable, type ConvertTableOptions, readTable, type ReadTableOptions } from './table/convert.js';
export { SAMPLE_LABEL, sampleTable } from './table/sample.js';
export { table, type TableRow } from './table/storage.js';
export {
  convertTokens,
  type ConvertTokensOptions,
  readTokens,
  type ReadTokensOptions,
} from './tokens/convert.js';
export { sampleStories } from './tokens/sample.js';
export { type TextPiece, tokens } from './tokens/storage.js';
export { readTokenizer, tokenizerOfMetadata, tokenizerOfShards } from './tokens/tokenizers/find.js';
export type { Tokenizer } from './tokens/tokenizers/tokenizer.js';
export { npyHeader } from './pairs/npy.js';
