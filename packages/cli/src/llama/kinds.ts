import { convertTokens, sampleStories } from '@millrace/ingest';
import type { KindEntry } from '../kind-entry.js';

export const tokens: KindEntry = {
  name: 'tokens',
  sampleCount: 600,
  sampleUnit: 'stories',
  convert: convertTokens,
  sample: sampleStories,
};
