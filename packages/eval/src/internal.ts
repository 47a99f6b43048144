// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { DEFAULT_PTS } from './grp/predict.js';
export { encodePredictions, type PredictionRecord, predictionRecords } from './grp/prediction-records.js';
export { roundName } from './grp/probabilities.js';
export { gridsIn, metricText } from './report/figures.js';
export * from './llama/internal.js';
export * from './decagon/internal.js';
export * from './embedding/internal.js';
export { type LogLine, renderReport, type ReportedRun } from './report/report.js';
