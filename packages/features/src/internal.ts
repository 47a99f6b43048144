// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export * from './examples/labelled-batches.js';
export * from './examples/same-images.js';
export * from './graph/edge-batches.js';
export * from './graph/negatives.js';
export * from './graph/relation-index.js';
export * from './tokens/conversation-windows.js';
export * from './tokens/token-windows.js';
export * from './trained/left-out.js';
export * from './trained/trained-rows.js';
