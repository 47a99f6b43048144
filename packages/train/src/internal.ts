// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export type { TrainedRowsRecord, Validator } from './job.js';
export { stateNames, weightDecayOf } from './optimizer.js';
export {
  DamagedCheckpoint,
  readRecord,
  RECORD_FILE,
  TRAINED_ROWS_FILE,
  WEIGHTS_FILE,
} from './run/checkpoint.js';
export { EVALUATION_FILE, isRun, listCheckpoints, requireRunPlace } from './run/run-folder.js';
export { validatorOf } from './job-data.js';
export { goalOf, goalOfMetric, loopSchema, partsOfMonitor, trainerSchema } from './settings.js';
export { Stepper } from './stepper.js';
export { readMetricsLog } from './reporters/metrics-log.js';
export type { SeriesPlace } from './reporters/tensorboard.js';
