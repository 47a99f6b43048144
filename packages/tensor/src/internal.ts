// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { adamUpdate, jointNorm, overwrite, sgdUpdate } from './ops/update.js';
