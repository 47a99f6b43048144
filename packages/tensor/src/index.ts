export { type Device, DeviceError, type DeviceOptions, useDevice } from './device.js';
export { accuracy, crossEntropy } from './ops/cross-entropy.js';
export { type GruLayer, packedGru } from './ops/gru.js';
export { type Activation, linear, type LinearOptions } from './ops/linear.js';
export { ownVariable } from './ops/update.js';
