// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { requireClasses, withDatesOf } from './examples/labelled-batches.js';
export {
  DEFAULT_DEGREE_SHARE,
  edgesPerEpoch,
  NEGATIVE_KINDS,
  negativesOf,
  targetsOf,
} from './graph/edge-batches.js';
export { fixedNegatives } from './graph/negatives.js';
export { RelationIndex } from './graph/relation-index.js';
export { type ConversationWindows, conversationWindows } from './tokens/conversation-windows.js';
export { spreadWindows, windowDataset, withDocuments } from './tokens/token-windows.js';
export { keptRows, leftOutOf, rowsIn, type Stretches, withoutRows } from './trained/left-out.js';
export {
  findTrained,
  type Keying,
  rowsLost,
  trainedOn,
  type TrainedRows,
  withPast,
} from './trained/trained-rows.js';
export { requireSameImages } from './examples/same-images.js';
