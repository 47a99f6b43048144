// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export * from './job-data.js';
export type * from './job.js';
export * from './optimizer.js';
export * from './reporters/metrics-log.js';
export type * from './reporters/tensorboard.js';
export * from './run/checkpoint.js';
export * from './run/run-folder.js';
export * from './settings.js';
export * from './stepper.js';
