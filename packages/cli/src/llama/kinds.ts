import { convertTokens } from '@millrace/ingest';
import { sampleStories } from '@millrace/ingest/internal';
import type { KindEntry } from '../kind-entry.js';

export const tokens: KindEntry = {
  name: 'tokens',
  sampleCount: 600,
  sampleUnit: 'stories',
  convert: convertTokens,
  sample: sampleStories,
};
