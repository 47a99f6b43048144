export { denseBatchesPerEpoch } from './dense-batches.js';
