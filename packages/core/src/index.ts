export { type Batch, type Cursor, IGNORED_LABEL, type PackedBatch, type PaddedBatch } from './batches.js';
export {
  type DataIdentity,
  type DataOrder,
  type Dataset,
  type DatasetDefinition,
  defineDataset,
} from './dataset.js';
export { UserError } from './errors.js';
export {
  type Game,
  type GameResult,
  labelOf,
  ORDERS_OF,
  type Players,
  RANK_ORDERS,
  ranksOf,
  type Rounds,
} from './games/game.js';
export { fromPull, pacedMap, pullStage, toPull } from './pull.js';
export { permutation, type Random, randomFor } from './random.js';
export { withRanks } from './ranks/mpi-ranks.js';
export type { Ranks, Share } from './ranks/ranks.js';
export { markInUse } from './shards/in-use.js';
export type { Manifest, ShardFile, Split } from './shards/manifest.js';
export type { RowSketch } from './shards/sketch.js';
export { openShards, type RowGroup, type ShardSet, type ShardSplit } from './shards/shard-set.js';
export type { TokenBatch } from './tokens/tokens.js';
export type {
  Candidates,
  DecoderKind,
  EdgeBatch,
  EdgeGroup,
  Edges,
  Family,
  Graph,
  Links,
  NodeType,
  Relation,
  SparseRows,
} from './graph/graph.js';
export { readGraph } from './graph/graph-shards.js';
export type { DenseBatch, DenseRows, LabelledBatch } from './dense/batches.js';
export { type Encoding, encodingOf, inputShapeOf } from './dense/encoding.js';
export type { Columns, ColumnType, RowOf } from './kinds/columns.js';
export { defineKind, type Kind, type KindDefinition, kindOf, type RawFile } from './kinds/kind.js';
export { encodeVectors } from './pairs/pair-columns.js';
