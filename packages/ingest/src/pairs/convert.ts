import { existsSync } from 'node:fs';
import { UserError } from '@millrace/core';
import { sha256OfFile, type Side, SIDES } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Reader } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions } from '../conversion/request.js';
import { listingOf, listSources } from '../conversion/sources.js';
import { fromImages } from './from-images.js';
import { fromVectors } from './from-vectors.js';
import type { Columns } from './named-arrays.js';
import { type EmbedderOptions, parseEmbedderOptions } from '../embedders/preprocessing.js';
import { type Pair, type PairContext, PAIRS } from './storage.js';
import { isPyTorchName, needsOnnx } from './torchscript.js';

interface PairChoices {
  /** For files with several columns or arrays of vectors. */
  readonly columns?: Columns;
  /** The column of ids that pairs the rows of two files, or `position`. One that both have, unless given. */
  readonly pairBy?: string;
  /** With these, the inputs are images. */
  readonly embedders?: Readonly<Record<Side, EmbedderOptions>>;
  /** How many colour-jittered copies of each training image to add. */
  readonly jitter?: number;
  /** Of the jitter. */
  readonly seed?: number;
}

export interface ReadPairsOptions extends ReaderOptions, PairChoices {}
export interface ConvertPairsOptions extends ConvertOptions, PairChoices {}

/** The options, with the model's checksum in place of its path. */
async function identityOf(given: EmbedderOptions, side: Side): Promise<object> {
  const options = parseEmbedderOptions(given, (key) => `embedders.${side}.${key}`);
  if (isPyTorchName(options.model)) throw new UserError(needsOnnx(options.model));
  if (!existsSync(options.model)) throw new UserError(`${options.model}: there is no such ${side} embedder.`);
  return { ...options, model: await sha256OfFile(options.model) };
}

const pairReader: Reader<Pair, PairContext, ReadPairsOptions> = async (inputs, options) => {
  const { embedders, columns = {}, pairBy, jitter = 0, seed = 0, threads, cluster, out } = options;
  if (jitter > 0 && !embedders)
    throw new UserError('--jitter changes images, so it needs --source-model and --target-model.');
  const listed = await listSources(inputs, options);
  const reading = listingOf(inputs, listed);
  if (!embedders) {
    const plan = { out, columns, pairBy };
    return {
      ...reading,
      settings: { columns, pair_by: pairBy },
      survey: () => fromVectors(inputs, listed, plan),
    };
  }
  const [source, target] = await Promise.all(SIDES.map((side) => identityOf(embedders[side], side)));
  const plan = { embedders, jitter, seed, threads, cluster };
  return { ...reading, settings: { jitter, source, target, seed }, survey: () => fromImages(listed, plan) };
};

/** Pairs from files of matching vectors, or from images through two embedders. */
export function readPairs(inputs: readonly string[], options: ReadPairsOptions = {}): Observable<Pair> {
  return rowsOf(PAIRS, pairReader, inputs, options);
}

export function convertPairs(options: ConvertPairsOptions): Observable<ConvertEvent> {
  return convert(PAIRS, pairReader, options);
}
