// A shard set of tokens has a row for each token. Its manifest says where one stretch of text ends and the next begins.
import { z } from 'zod';
import type { Batch } from '../batches.js';
import { damagedManifest, SPLITS } from '../shards/manifest.js';
import type { ShardSet } from '../shards/shard-set.js';

export const TOKEN_COLUMN = 'token';
/** How often each id occurs in the training split, or in its answers, as float64. */
export const COUNTS_ASSET = 'counts.f64';
/** Four times the largest in use. An id beyond it shows that a file does not hold tokens. */
export const MAX_VOCABULARY = 2 ** 20;

/** B windows of T tokens. `samples` counts the targets that are scored. */
export interface TokenBatch extends Batch {
  readonly windows: number;
  /** [B, T] */
  readonly inputs: Int32Array;
  /** [B, T]: the token that follows each input, or `IGNORED_LABEL` where it is not scored. */
  readonly targets: Int32Array;
  /**
   * [B, T]: each input's place in its document, which is 0 where a document or a window starts. A token attends only
   * to its own document. Without them, each window is one document.
   */
  readonly positions?: Int32Array;
}

const segmentSchema = z.object({
  source: z.string(),
  split: z.enum(SPLITS),
  tokens: z.int().positive(),
  largest_id: z.int().nonnegative().lt(MAX_VOCABULARY),
  /** It goes on from the segment before it: the two are one file, cut between two splits. */
  continues: z.boolean(),
});
/** Rows that follow each other in the input. No window spans two segments. */
export type Segment = z.infer<typeof segmentSchema>;

const aboutSchema = z.object({
  /** In the order of the manifest's files. */
  segments: z.array(segmentSchema),
  /** The asset `tokenizer` holds it. */
  tokenizer: z.object({ format: z.string(), size: z.int().positive().max(MAX_VOCABULARY) }).optional(),
  /** If that is what the set holds: their files, and the window that any of them fits in. */
  conversations: z.object({ sources: z.array(z.string()), longest: z.int().positive() }).optional(),
});
export type TokensAbout = z.infer<typeof aboutSchema>;

export function tokensAbout({ folder, manifest }: ShardSet): TokensAbout {
  const about = aboutSchema.safeParse(manifest.about).data;
  const tokensIn = (split: string): number | undefined =>
    about?.segments.reduce((total, segment) => total + (segment.split === split ? segment.tokens : 0), 0);
  if (about && SPLITS.every((split) => tokensIn(split) === manifest.rows[split])) return about;
  throw damagedManifest(folder);
}
