// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { predictionRecords } from './grp/prediction-records.js';
export { scoreWindows, type UsableWindows, usableWindows } from './llama/evaluate.js';
export { encodeEmbeddings } from './decagon/node-table.js';
export { VALIDATION_METRICS } from './decagon/evaluate.js';
export { requireWidths, validateEmbedding } from './embedding/evaluate.js';
export { renderReport, type ReportedRun, type ReportedSweep } from './report/report.js';
export { isCountName } from './report/figures.js';
export { metricText } from './report/figures.js';
export { offsetsFor } from './classifier/decision.js';
export { ensembleValidator } from './classifier/ensemble-validator.js';
