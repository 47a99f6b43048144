export { convertTable, type ConvertTableOptions } from './convert.js';
