// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { fromBf16, toBf16 } from './formats/element-types.js';
export { decodeSafetensors, safetensorsParts } from './formats/safetensors.js';
export { DEFAULT_GRP, grpConfigOf } from './grp/grp.js';
export { sliceFor } from './mean-scores.js';
export {
  addTo,
  emptyMeans,
  joinMeans,
  meansOf,
  type PendingScores,
  readInto,
  type RunningMeans,
} from './running-means.js';
export { scoresOf } from './scores.js';
export { deferredArray, findNonFinite, misfit, valuesOf, viewWeights } from './weights.js';
export {
  llamaConfigSchema,
  nameOf as llamaWeightName,
  sizesOf as llamaSizesOf,
  storedConfig as storedLlamaConfig,
} from './llama/config.js';
export { CONFIG_FILE as HUGGING_FACE_CONFIG } from './llama/hugging-face.js';
export { KeyValueCache } from './llama/llama.js';
export { DEFAULT_DECAGON, LINK_LOSSES } from './decagon/config.js';
export { unitRows } from './embedding/converter.js';
export { DEFAULT_EMBEDDING, embeddingConfigOf } from './embedding/layout.js';
export {
  classifierConfigOf,
  DEFAULT_NETWORKS,
  encodingIn,
  layersOf as classifierLayersOf,
} from './classifier/classifier.js';
