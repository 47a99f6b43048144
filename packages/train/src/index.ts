export type { EndEvent, TrainEvent, TrainJob } from './job.js';
export { metricsLog } from './reporters/metrics-log.js';
export type { Reporter } from './reporters/reporter.js';
export { tensorBoard } from './reporters/tensorboard.js';
export { type Checkpoint, readCheckpoint } from './run/checkpoint.js';
export { latestCheckpoint } from './run/run-folder.js';
export type { TrainerSettings } from './settings.js';
export { train } from './trainer.js';
