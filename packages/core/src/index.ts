export { type Batch, type Cursor, IGNORED_LABEL, type PackedBatch, type PaddedBatch } from './batches.js';
export { UserError } from './errors.js';
export { type Game, type GameResult, labelOf, RANK_ORDERS, ranksOf, type Rounds } from './games/game.js';
export { fromPull, pacedMap, pullStage, toPull } from './pull.js';
export { permutation, type Random, randomFor } from './random.js';
export type { Manifest, ShardFile, Split } from './shards/manifest.js';
export type { RowSketch } from './shards/sketch.js';
export { openShards, type RowGroup, type ShardSet, type ShardSplit } from './shards/shard-set.js';
