// The flags and examples of the built-in models, and through them of the kinds of data.
import { classifier } from './classifier/listing.js';
import { decagon } from './decagon/listing.js';
import { embedding } from './embedding/listing.js';
import { grp } from './grp/listing.js';
import type { KindListing, ModelListing } from './listing.js';
import { llama } from './llama/listing.js';

export const MODELS: readonly ModelListing[] = [grp, llama, decagon, embedding, classifier];

export const KINDS: readonly KindListing[] = MODELS.flatMap(({ kinds }) => kinds);
