// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { copyOut } from './copy-out.js';
export { dropoutFrom } from './ops/dropout.js';
export { adamUpdate, clipFactor, overwrite, sgdUpdate } from './ops/update.js';
export * from './decagon/internal.js';
export * from './embedding/internal.js';
export { keepPace, readsAreCostly, valuesOf } from './reading.js';
export { openCuda } from './cuda/device.js';
export { cudaHome } from './cuda/installation.js';
export { setUpCuda } from './cuda/setup.js';
export { computesCorrectly } from './self-test.js';
export { openWebGpu } from './webgpu/device.js';
export { gruLogits, type GruNetwork, gruScores } from './ops/gru-classifier.js';
