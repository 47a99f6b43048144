export { gameBatches, gameBatchesPerEpoch, type GameBatchOptions, gameFeatures } from './grp/game-batches.js';
export { toPadded } from './padded.js';
export type { OrderOptions } from './row-batches.js';
