// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { decodeSafetensors } from './formats/safetensors.js';
export { DEFAULT_GRP, grpConfigOf } from './grp/grp.js';
export { findNonFinite, misfit } from './weights.js';
export * from './llama/internal.js';
export * from './decagon/internal.js';
export * from './embedding/internal.js';
export * from './classifier/internal.js';
