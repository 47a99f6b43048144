export { type EmbeddingEvaluation, evaluateEmbedding } from './evaluate.js';
export type { EmbeddingMetrics } from './scorecard.js';
