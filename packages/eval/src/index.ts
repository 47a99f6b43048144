export { evaluateGrp, type GrpEvaluation } from './grp/evaluate.js';
export { type GamePrediction, predictGame, type RewardOptions } from './grp/predict.js';
export type { GrpMetrics } from './grp/scorecard.js';
export { meanScores, type Metrics } from './means.js';
export type { Chart, Series } from './report/chart.js';
export { type Evaluation, type LogLine, renderReport, type ReportedRun } from './report/report.js';
