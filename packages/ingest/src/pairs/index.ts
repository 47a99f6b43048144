export { convertPairs, type ConvertPairsOptions } from './convert.js';
export type { EmbedderOptions } from './preprocessing.js';
