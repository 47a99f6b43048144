import { convertImages, convertTable } from '@millrace/ingest';
import { SAMPLE_LABEL, sampleImages, sampleTable } from '@millrace/ingest/internal';
import type { KindEntry } from '../kind-entry.js';

export const table: KindEntry = {
  name: 'table',
  sampleCount: 2000,
  sampleFlags: { label: SAMPLE_LABEL },
  convert: convertTable,
  sample: sampleTable,
};

export const images: KindEntry = {
  name: 'images',
  sampleCount: 800,
  convert: convertImages,
  sample: sampleImages,
};
