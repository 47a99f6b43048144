// `@millrace/recipes/devices`: finding and preparing devices. A broken driver cannot keep this from loading.
export { listDevices } from './devices/list.js';
export { checkCuda, installTensorflow } from './devices/setup.js';
