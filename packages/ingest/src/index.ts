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
export * from './tokens/index.js';
export * from './graph/index.js';
export * from './pairs/index.js';
export * from './table/index.js';
export * from './images/index.js';
