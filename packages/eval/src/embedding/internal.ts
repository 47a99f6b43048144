export { requireWidths, validateEmbedding } from './evaluate.js';
