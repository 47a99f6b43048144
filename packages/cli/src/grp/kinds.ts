import { convertGames, sampleGames } from '@millrace/ingest';
import type { KindEntry } from '../kind-entry.js';

export const games: KindEntry = {
  name: 'games',
  sampleCount: 4000,
  convert: convertGames,
  sample: sampleGames,
};
