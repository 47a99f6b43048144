// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { adamUpdate, jointNorm, overwrite, sgdUpdate, type UpdateRule } from './ops/update.js';
