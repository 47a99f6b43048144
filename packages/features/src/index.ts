export { encoderOf, type Example } from './examples/encode.js';
export {
  type EncodedExample,
  labelledBatches,
  type LabelledBatchOptions,
  labelledDataset,
} from './examples/labelled-batches.js';
export {
  gameBatches,
  gameBatchesPerEpoch,
  type GameBatchOptions,
  gameDataset,
  gameFeatures,
} from './games/game-batches.js';
export {
  edgeBatches,
  edgeBatchesPerEpoch,
  type EdgeBatchOptions,
  edgeDataset,
} from './graph/edge-batches.js';
export { edgeGroups } from './graph/edge-groups.js';
export { mix } from './mix.js';
export { pairBatches, pairDataset } from './pairs/pair-batches.js';
export type { OrderOptions } from './rows/row-batches.js';
export { type Rows, rowsOf } from './rows/rows.js';
export { denseBatchesPerEpoch } from './rows/sized-rows.js';
export { packSequences, padSequences, type Sequence, toPadded } from './sequences.js';
export { tokenBatches, tokenDataset, tokenWindows, type TokenWindows } from './tokens/token-windows.js';
