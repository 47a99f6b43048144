export { readNamedPairs } from './pairs.js';
export { sampleGraph } from './sample.js';
