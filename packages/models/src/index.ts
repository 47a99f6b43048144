export { encodeSafetensors } from './formats/safetensors.js';
export { Grp, type GrpConfig } from './grp/grp.js';
export { type AdamWOptions, toMortalCheckpoint } from './grp/mortal-checkpoint.js';
export type { Model, ScoreContext, Scores } from './model.js';
export { readWeightsFile } from './weights-file.js';
export {
  loadWeights,
  type NamedArray,
  type OptimizerState,
  type TrainingState,
  type Weights,
  weightsOf,
} from './weights.js';
