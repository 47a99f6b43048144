// The table of models, and through it the kinds of data. A model's code is loaded only when a command needs it.
import { classifier } from './classifier/listing.js';
import { decagon } from './decagon/listing.js';
import { embedding } from './embedding/listing.js';
import { grp } from './grp/listing.js';
import type { KindListing, ModelListing } from './listing.js';
import { llama } from './llama/listing.js';

export const MODELS: readonly ModelListing[] = [grp, llama, decagon, embedding, classifier];

export const KINDS: readonly KindListing[] = MODELS.flatMap(({ kinds }) => kinds);
