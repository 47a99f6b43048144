// `@millrace/recipes/runs`: all that works on a recipe, without loading any that is not asked for.
export { recipeNamed } from './catalog.js';
export { findDefaultRun } from './default-run.js';
export { evaluate, type EvaluateOptions } from './evaluate.js';
export { type Exported, type ExportOptions, exportWeights } from './export.js';
export { fit, type FitEndEvent, type FitEvent, type FitOptions } from './fit.js';
export type { Scored } from './held-out/unseen.js';
export { claimOutput, filesRead, type OutputFile } from './output-file.js';
export { predict } from './predict.js';
export type { PredictRequest, Recipe } from './recipe.js';
export { report, type ReportOptions } from './report.js';
export { type LoadedModel, loadModel, type LoadOptions, recipeOf } from './weights/load.js';
export { openWeights } from './weights/open.js';
export { rankingTable } from './sweep/ranking.js';
export { sweep, type SweepOptions } from './sweep/sweep.js';
