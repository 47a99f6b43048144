export { tokenizerMetadata } from './tokenizers/find.js';
export { textStream } from './tokenizers/streaming.js';
export { sampleStories } from './sample.js';
