// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { batchFields, declareSource, identityOfSources, joinIdentities, START } from './dataset.js';
export { atPath, codeOf, messageOf } from './errors.js';
export {
  asBuffer,
  makeFolder,
  partialPath,
  sha256,
  sha256OfFile,
  syncFolder,
  unlessMissing,
  writeDurably,
} from './files.js';
export { type FolderLock, lockFolder } from './folder-lock.js';
export {
  aboutGames,
  type FlatGame,
  GAME_VIEW_COLUMNS,
  gamesToArrow,
  type GameView,
  gameViews,
  playersOf,
  roundsIn,
} from './games/game-columns.js';
export {
  DEFAULT_PLAYERS,
  isPlayers,
  PLAYERS_IN_WORDS,
  playersInRow,
  POINTS_PER_UNIT,
  roundWidth,
  SCORES_AT,
} from './games/game.js';
export { mapInOrder } from './pull.js';
export { type PackedError, packError, unpackError } from './ranks/messages.js';
export { ALONE, stretchOf } from './ranks/ranks.js';
export { parseJson, readJson, readText } from './read-text.js';
export { sliceDense, sliceEdges, sliceLabelled, slicePacked, sliceTokens } from './slices.js';
export {
  ASSET_PATH,
  JOURNAL_FOLDER,
  MANIFEST_FILE,
  readManifest,
  rowsName,
  SHARD_FORMAT,
  shardFileSchema,
  SKIPPED_FILE,
  SPLITS,
} from './shards/manifest.js';
export { DecodingThread } from './shards/decoding-thread.js';
export { findUser } from './shards/in-use.js';
export { describeParquet, encodeParquet, streamParquet } from './shards/parquet.js';
export { parquetPieces } from './shards/parquet-pieces.js';
export { holdsAll, mergeSketches, ROW_HASH_BITS, sketchOf, sketchSchema } from './shards/sketch.js';
export { decoderFor, decodeText, isUndecodable, notInEncoding } from './text-encoding.js';
export { sum } from './sum.js';
export { flatten, isTree, keysOf, parseSettings, refuseSlips, type Tree } from './settings.js';
export { COUNTS_ASSET, MAX_VOCABULARY, type Segment, TOKEN_COLUMN, tokensAbout } from './tokens/tokens.js';
export {
  type Conversation,
  Conversations,
  conversationsAsset,
  numbersOf,
  type PlacedConversation,
  windowOfConversation,
} from './tokens/conversations.js';
export { LLAMA2C_HEADER_BYTES, LLAMA2C_LATER_MAGIC, llama2cHeader } from './tokens/llama2c-header.js';
export {
  bisect,
  canTellDirection,
  DECODERS,
  isUndirected,
  relationsWhere,
  shapeOf,
  sparseRows,
  trainingDegrees,
} from './graph/graph.js';
export {
  emptyLinks,
  encodeGraphAsset,
  GRAPH_ASSET,
  joinEdges,
  linksToArrow,
  sliceLinks,
} from './graph/graph-shards.js';
export {
  MAX_VECTOR_WIDTH,
  type PairWidths,
  pairWidthsOf,
  rowsPerBlock,
  type Side,
  SIDES,
} from './pairs/pair-columns.js';
export { fixedLists, fixedRows, numbers, texts } from './shards/arrow-columns.js';
export {
  type AboutExamples,
  aboutExamples,
  type ColumnEncoding,
  encodingSchema,
  IGNORED_CLASS,
  backboneOf,
  type ImageEncoding,
  readsPixels,
  type TableEncoding,
} from './dense/encoding.js';
export { DATE_ORDERS, DATE_PARTS, dateIn, type DateOrder } from './dense/dates.js';
export { layoutOf, type TableInput, type TableLayout } from './dense/table-inputs.js';
export { type TermKind, termsIn } from './dense/terms.js';
export { BACKBONE_ASSET, type BackboneEncoding, backboneFileName, backboneFlags } from './dense/backbone.js';
export { indexBySpelling, spellingKey } from './dense/spelling.js';
export { storedRow, wordsOf } from './kinds/columns.js';
export { withSeededRandom, withSeededRandomAsync } from './seeded-random.js';
