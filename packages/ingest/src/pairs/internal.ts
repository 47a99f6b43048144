export { isPyTorchName, needsOnnx, onnxNameOf } from './torchscript.js';
export { withSourceVectors } from './find-vectors.js';
export { npyHeader } from './npy.js';
export { EMBEDDER_KEYS, parseEmbedderOptions } from './preprocessing.js';
export type { Vectors } from './vectors.js';
export { samplePairs } from './sample.js';
