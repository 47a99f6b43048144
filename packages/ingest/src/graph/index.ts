export type { GraphConfig } from './config.js';
export { convertGraph, type ConvertGraphOptions } from './convert.js';
