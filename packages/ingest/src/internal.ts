// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { shareConversion } from './conversion/share.js';
export { filesInTurn, listFiles } from './inputs/list-files.js';
export { tokenizerMetadata } from './tokens/tokenizers/find.js';
export { textStream } from './tokens/tokenizers/streaming.js';
export { sampleStories } from './tokens/sample.js';
export { readNamedPairs } from './graph/pairs.js';
export { sampleGraph } from './graph/sample.js';
export { isPyTorchName, needsOnnx, onnxNameOf } from './pairs/torchscript.js';
export { openSourceVectors } from './pairs/find-vectors.js';
export { EMBEDDER_KEYS, parseEmbedderOptions } from './pairs/preprocessing.js';
export type { Vectors } from './pairs/vectors.js';
export { samplePairs } from './pairs/sample.js';
export { SAMPLE_LABEL, sampleTable } from './table/sample.js';
export { readRows, type ReadRowsOptions } from './table/read-rows.js';
export { readImages } from './images/pictures.js';
export { sampleImages } from './images/sample.js';
export type { SampleOptions } from './conversion/request.js';
export { sampleGames } from './games/sample.js';
