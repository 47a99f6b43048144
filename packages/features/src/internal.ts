// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export * from './decagon/internal.js';
export { spreadWindows } from './llama/token-windows.js';
export { keptRows, leftOutOf, rowsIn, type Stretches, withoutRows } from './trained/left-out.js';
export {
  findTrained,
  type Keying,
  rowsLost,
  trainedOn,
  type TrainedRows,
  withPast,
} from './trained/trained-rows.js';
