// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { shareConversion } from './conversion/share.js';
export { filesInTurn, listFiles } from './inputs/list-files.js';
export * from './tokens/internal.js';
export * from './graph/internal.js';
export * from './pairs/internal.js';
export * from './table/internal.js';
export { readImages } from './images/pictures.js';
export { sampleImages } from './images/sample.js';
export type { SampleOptions } from './conversion/request.js';
export { sampleGames } from './games/sample.js';
