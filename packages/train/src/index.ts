export type {
  CheckpointEvent,
  EndEvent,
  EpochEvent,
  LogEvent,
  NoticeEvent,
  SavingEvent,
  StartEvent,
  StepEvent,
  TrainEvent,
  TrainingData,
  TrainJob,
  ValidationEvent,
  Validator,
} from './job.js';
export { metricsLog } from './reporters/metrics-log.js';
export type { Reporter } from './reporters/reporter.js';
export { tensorBoard, type TensorBoardOptions } from './reporters/tensorboard.js';
export { type Checkpoint, readCheckpoint } from './run/checkpoint.js';
export { latestCheckpoint } from './run/run-folder.js';
export type { TrainerSettings, TrainerSettingsInput } from './settings.js';
export { train } from './trainer.js';
