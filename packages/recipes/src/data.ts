// `@millrace/recipes/data`: making and checking shard sets, without loading TensorFlow.js.
export { type Converted, describeConversion } from './conversion/convert.js';
export { convert, sample } from './conversion/operations.js';
export { inspect } from './inspect.js';
export type { Log, ProgressBar } from './log.js';
