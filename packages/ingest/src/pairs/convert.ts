import { existsSync } from 'node:fs';
import { fromPull, UserError } from '@millrace/core';
import { sha256OfFile, type Side, SIDES } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import {
  DEFAULT_VAL_SHARE,
  type ConvertEvent,
  type ConvertOptions,
  inputsOf,
} from '../conversion/request.js';
import { listSources } from '../conversion/sources.js';
import { writeShardSet } from '../conversion/shard-writer.js';
import { fromImages } from './from-images.js';
import { fromVectors } from './from-vectors.js';
import type { Columns } from './named-arrays.js';
import { type EmbedderOptions, parseEmbedderOptions } from './preprocessing.js';
import { isPyTorchName, needsOnnx } from './torchscript.js';

export interface ConvertPairsOptions extends ConvertOptions {
  /** For files with several columns or arrays of vectors. */
  readonly columns?: Columns;
  /** The column of ids that pairs the rows of two files, or `position`. One that both have, unless given. */
  readonly pairBy?: string;
  /** With these, the inputs are images. */
  readonly embedders?: Readonly<Record<Side, EmbedderOptions>>;
  /** How many colour-jittered copies of each training image to add. */
  readonly jitter?: number;
}

/** The options, with the model's checksum in place of its path. */
async function identityOf(given: EmbedderOptions, side: Side): Promise<object> {
  const options = parseEmbedderOptions(given, (key) => `embedders.${side}.${key}`);
  if (isPyTorchName(options.model)) throw new UserError(needsOnnx(options.model));
  if (!existsSync(options.model)) throw new UserError(`${options.model}: there is no such ${side} embedder.`);
  return { ...options, model: await sha256OfFile(options.model) };
}

/**
 * Converts files of matching vectors, or images through two embedders, into a shard set. It is not repeated while
 * the inputs and options stay the same.
 */
export function convertPairs(options: ConvertPairsOptions): Observable<ConvertEvent> {
  const { embedders, columns = {}, pairBy, jitter = 0, seed = 0, threads, crew } = options;
  const inputs = inputsOf(options);
  const share = { seed, valShare: inputs.val.length > 0 ? 0 : (options.valShare ?? DEFAULT_VAL_SHARE) };
  const common = { val_share: share.valShare, seed };
  return fromPull(async function* () {
    if (jitter > 0 && !embedders)
      throw new UserError('--jitter changes images, so it needs --source-model and --target-model.');
    const files = await listSources(inputs, options);
    const plan = { kind: 'pairs', options, files };
    if (embedders) {
      const [source, target] = await Promise.all(SIDES.map((side) => identityOf(embedders[side], side)));
      yield* writeShardSet({ ...plan, settings: { ...common, jitter, source, target } }, (writer) =>
        fromImages(writer, files, { embedders, jitter, share, threads, crew }),
      );
    } else {
      // The inputs' order decides which files go together, and the list of files does not keep all of it.
      yield* writeShardSet(
        { ...plan, settings: { ...common, columns, pair_by: pairBy, order: inputs } },
        (writer) => fromVectors(writer, inputs, files, { out: options.out, columns, pairBy, share }),
      );
    }
  });
}
