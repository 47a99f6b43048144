// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { fromBf16, toBf16 } from './formats/element-types.js';
export { type Dtype, isExactInBf16 } from './formats/encodings.js';
export type { GgufMetadata } from './formats/gguf.js';
export { openSafetensors, type SafetensorsDtype, safetensorsPieces } from './formats/safetensors.js';
export { StoredFile } from './formats/stored-file.js';
export { DEFAULT_GRP, grpConfigOf, requirePlayers } from './grp/grp.js';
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
export { deferredArray, findNonFinite, heldIfSmall, misfit, valuesOf, viewWeights } from './weights.js';
export {
  completeConfig as completeLlamaConfig,
  type LlamaConfig,
  llamaConfigSchema,
  llamaMisfit,
  metadataOf as llamaMetadataOf,
  nameOf as llamaWeightName,
  parameterCount as llamaParameterCount,
  sizesOf as llamaSizesOf,
  storedConfig as storedLlamaConfig,
} from './llama/config.js';
export { toGguf } from './llama/gguf.js';
export { storedTokenIds } from './llama/hugging-face-config.js';
export { CONFIG_FILE as HUGGING_FACE_CONFIG } from './llama/hugging-face.js';
export { heldInBf16 } from './llama/held-in-bf16.js';
export { KeyValueCache } from './llama/cache.js';
export { LORA_TARGETS, type LoraConfig, loraConfigSchema, storedLora } from './llama/lora-config.js';
export { checksumOfWeights, mergeAdapters } from './llama/lora-merge.js';
export { DEFAULT_DECAGON, LINK_LOSSES, widthOf } from './decagon/config.js';
export { PairCounts } from './decagon/pair-counts.js';
export { STATISTICS } from './decagon/statistics.js';
export { unitRows } from './embedding/converter.js';
export { DEFAULT_EMBEDDING, embeddingConfigOf } from './embedding/layout.js';
export { classifierConfigOf, DEFAULT_NETWORKS, defaultNetwork, encodingIn } from './classifier/classifier.js';
export {
  type Ensemble,
  ensembleIn,
  fitEnsemble,
  type Fitted,
  USUAL_BLEND,
} from './classifier/ensemble/ensemble.js';
