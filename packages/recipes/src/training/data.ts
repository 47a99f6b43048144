// The shard set that a run trains on: the one that was named, or else the original config's files, the run's own
// data or the sample.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { markInUse, openShards, type Ranks, type ShardSet, UserError } from '@millrace/core';
import { MANIFEST_FILE, rowsName } from '@millrace/core/internal';
import { hasSample } from '../catalog.js';
import { converterOf, convertWithProgress, describeConversion } from '../conversion/convert.js';
import { convertSample } from '../conversion/sample.js';
import { defaultShards } from '../default-folders.js';
import type { OriginalConfig, Recipe } from '../recipe.js';
import type { CommonSettings } from '../settings/schema.js';
import type { Log } from '../log.js';
import { requireStillThere } from './data-place.js';

/** A conversion that would replace other data names flags of `convert`, which mean something else here or nothing. */
function withOwnAdvice(error: unknown): never {
  if (error instanceof UserError)
    error.message = error.message.replace(
      /Choose another --out, or add --replace.*/,
      'Move that folder away, or name a shard set with --data.',
    );
  throw error;
}

export async function findData(
  recipe: Recipe,
  settings: CommonSettings,
  { given, original, remembered }: { given?: string; original?: OriginalConfig; remembered?: string },
  ranks: Ranks,
  asked: AbortSignal,
  log: Log,
): Promise<{ shards: ShardSet; mark: { release(): void } }> {
  const { kinds } = recipe;
  const fallback = defaultShards(kinds[0], hasSample(recipe));
  const out = given ?? original?.data?.shards ?? remembered ?? fallback;
  // A run's own data is never made again while it is there, even if it is the sample.
  const isSample =
    hasSample(recipe) &&
    resolve(out) === resolve(fallback) &&
    !(remembered && existsSync(join(out, MANIFEST_FILE)));
  const isReady = given !== undefined || (!original?.data && !isSample);
  // Ranks always meet here, in case only some of them were given data.
  if (!isReady || ranks.size > 1) {
    const { shareConversion } = await import('@millrace/ingest');
    await shareConversion(ranks, { threads: settings.threads, signal: asked }, async (shared, signal) => {
      if (isReady) return;
      const kind = await converterOf(kinds[0]);
      if (original?.data) {
        const request = { ...original.data.inputs(settings), ...shared, out };
        const converted = await convertWithProgress(kind, request, signal, log);
        for (const line of describeConversion(converted)) log.info(line);
      } else {
        await convertSample(kind, { ...shared, out: fallback }, signal, log);
      }
    }).catch(withOwnAdvice);
  }
  if (isReady && out === remembered) requireStillThere(out);
  const mark = await markInUse(out);
  try {
    const shards = await openShards(out, kinds);
    if (shards.manifest.rows.val > 0) return { shards, mark };
    throw new UserError(
      `${out} has no validation data. Convert more ${rowsName(shards.manifest.kind)}, or name some with --val.`,
    );
  } catch (error) {
    mark.release();
    throw error;
  }
}
