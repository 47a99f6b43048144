export { SAMPLE_LABEL, sampleTable } from './sample.js';
export { readRows, type ReadRowsOptions } from './read-rows.js';
