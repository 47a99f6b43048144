// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { isBf16Module, moduleNames, readPtx } from './backends/cuda/modules.js';
export { loadCudaKernels } from './backends/cuda/device.js';
export { GPU_KINDS, type GpuName } from './backends/gpu-kinds.js';
export { tensorflowHome } from './backends/tensorflow/installation.js';
export { setUpTensorflow } from './backends/tensorflow/setup.js';
export { BF16_CASES } from './comparison/bf16-cases.js';
export { CASES as OPERATION_CASES } from './comparison/cases.js';
export { type Comparison, compareWithCpu, OPERATION_TOLERANCE } from './comparison/compare.js';
export { webGpuThreshold } from './device.js';
export { backpropagate } from './ops/backpropagate.js';
export { cachedAttention, type CachedRows, withRoom } from './ops/cached-attention.js';
export {
  type Adapter,
  frozenCrossEntropy,
  type FrozenLayer,
  frozenLookup,
  type FrozenMatrix,
  frozenMatrix,
  frozenProjections,
} from './ops/frozen.js';
export { graphConvolution, type SparseInput } from './ops/graph-convolution.js';
export { gruLogits, type GruNetwork, gruScores } from './ops/gru-classifier.js';
export { LAYER_NORM_EPSILON, layerNormGelu } from './ops/layer-norm.js';
export { LEAK } from './ops/linear.js';
export { linkLoss } from './ops/link-loss.js';
export { type LinkDecoder, linkScores, usedMatrices } from './ops/link-scores.js';
export { type MatrixShape, muonDirections, type MuonParameter } from './ops/muon.js';
export { addScaled } from './ops/scale.js';
export { held } from './ops/tape.js';
export { sumOfUnitRows } from './ops/unit-rows.js';
export {
  type AdamRule,
  adamUpdate,
  clipFactor,
  type ParameterUpdate,
  type SgdRule,
  sgdUpdate,
} from './ops/update.js';
export { hasFastBf16, type Precision, withPrecision } from './precision.js';
export { keepPace, readsAreCostly, valuesOf, viewValues } from './reading.js';
export { eachStep } from './replay/each-step.js';
export { Replayer } from './replay/replayer.js';
export { computesCorrectly } from './self-test.js';
export { timingScript } from './stock/script-time.js';
export { overwrite, swap } from './variables.js';
