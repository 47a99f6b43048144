import { convertGames } from '@millrace/ingest';
import { sampleGames } from '@millrace/ingest/internal';
import type { KindEntry } from '../kind-entry.js';

export const games: KindEntry = {
  name: 'games',
  sampleCount: 4000,
  convert: convertGames,
  sample: sampleGames,
};
