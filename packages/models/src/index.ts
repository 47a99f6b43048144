export { encodeSafetensors } from './formats/safetensors.js';
export { Grp } from './grp/grp.js';
export { toMortalCheckpoint } from './grp/mortal-checkpoint.js';
export { grpToOnnx } from './grp/to-onnx.js';
export { fromLayers, type LayersOptions } from './layers.js';
export { meanScores } from './mean-scores.js';
export type { Metrics } from './running-means.js';
export type { Model, ScoreContext, Scores } from './model.js';
export { readWeightsFile } from './weights-file.js';
export {
  loadWeights,
  type Metadata,
  type OptimizerState,
  readWeights,
  type TrainingState,
  type Weights,
  weightsOf,
} from './weights.js';
export { toCandle } from './llama/candle.js';
export { toHuggingFace } from './llama/hugging-face.js';
export { Llama } from './llama/llama.js';
export { toLlama2c } from './llama/llama2c.js';
export type { LinkLoss } from './decagon/config.js';
export { Decagon, type Embeddings } from './decagon/decagon.js';
export { EmbeddingConverter } from './embedding/converter.js';
export { embeddingToOnnx } from './embedding/to-onnx.js';
export { asClassifier, type ClassNetwork, type WithLabels } from './classifier/class-network.js';
export { Classifier, type ClassifierConfig } from './classifier/classifier.js';
export { classifierToOnnx } from './classifier/onnx.js';
