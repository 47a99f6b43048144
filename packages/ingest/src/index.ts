export {
  type ConvertEvent,
  convertGames,
  type ConvertGamesOptions,
  readGames,
  type ReadGamesOptions,
  writeGames,
  type WriteGamesOptions,
} from './games/convert.js';
export { type GameSoFar, readGamesSoFar } from './games/games-so-far.js';
export { sampleGames, type SampleGamesOptions } from './games/sample.js';
export type { Skipped, SkipReason } from './skip.js';
