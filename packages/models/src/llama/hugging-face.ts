// A Hugging Face folder: config.json and safetensors. The names are ours, but its rotation pairs row i of a head
// with row i + h / 2 where ours pairs neighbours, so the rows of the query and key weights are reordered.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import { readJson } from '@millrace/core/internal';
import { z } from 'zod';
import { type SafetensorsDtype, safetensorsPieces } from '../formats/safetensors.js';
import {
  deferredArray,
  type NamedArray,
  type TrainingState,
  untrained,
  valuesOf,
  type Weights,
} from '../weights.js';
import { trainedWeights } from './candle.js';
import {
  EMBEDDING,
  HEAD,
  headWidthOf,
  LAYER_PARTS,
  type LayerPart,
  type LlamaConfig,
  llamaMisfit,
  metadataOf,
} from './config.js';
import { huggingFaceConfigOf, readHuggingFaceConfig } from './hugging-face-config.js';

export const [CONFIG_FILE, WEIGHTS_FILE] = ['config.json', 'model.safetensors'];

const indexSchema = z.object({ weight_map: z.record(z.string(), z.string().regex(/^[\w.-]+$/)) });

/** The parts that have a row for each value of a query or a key. */
const ROTATED: readonly LayerPart[] = ['query', 'key', 'queryBias', 'keyBias', 'queryNorm', 'keyNorm'];

/** The weights for a rotation that turns `pairs` together, from those for the other kind. */
export function repaired(weights: Weights, config: LlamaConfig, pairs: 'halves' | 'neighbours'): Weights {
  const width = headWidthOf(config);
  function reordered(array: NamedArray): Float32Array {
    const [values, [rows, columns = 1]] = [valuesOf(array), array.shape];
    const result = new Float32Array(values.length);
    for (let row = 0; row < rows; row++) {
      const i = row % width;
      const theirs = row - i + (i >> 1) + ((i % 2) * width) / 2;
      const [from, to] = pairs === 'halves' ? [row, theirs] : [theirs, row];
      result.set(values.subarray(from * columns, (from + 1) * columns), to * columns);
    }
    return result;
  }
  const turns = (name: string): boolean => ROTATED.some((part) => name.endsWith(LAYER_PARTS[part]));
  return new Map(
    [...weights].map(([name, array]) => [
      name,
      turns(name) ? deferredArray(array.shape, () => reordered(array)) : array,
    ]),
  );
}

/** The folder's files by name. `more` goes into config.json. */
export function toHuggingFace(
  weights: Weights,
  config: LlamaConfig,
  more: object = {},
  dtype: SafetensorsDtype = 'f32',
): Record<string, Iterable<Buffer> | string> {
  const json = {
    ...huggingFaceConfigOf(config),
    torch_dtype: dtype === 'f32' ? 'float32' : 'bfloat16',
    ...more,
  };
  return {
    [WEIGHTS_FILE]: safetensorsPieces(repaired(weights, config, 'halves'), { rope_pairs: 'halves' }, dtype),
    [CONFIG_FILE]: `${JSON.stringify(json, null, 2)}\n`,
  };
}

/** The files that transformers would read, or those that `named` is one of. */
async function partsOf(folder: string, named?: string): Promise<string[]> {
  const index = indexSchema.safeParse(await readJson(join(folder, `${WEIGHTS_FILE}.index.json`))).data;
  const parts = [...new Set(Object.values(index?.weight_map ?? {}))];
  if (named !== undefined) return parts.includes(named) ? parts : [named];
  if (existsSync(join(folder, WEIGHTS_FILE))) return [WEIGHTS_FILE];
  if (parts.length > 0) return parts;
  throw new UserError(
    `${folder} has no ${WEIGHTS_FILE}, nor an index of its parts. Only safetensors are read: save the model again with transformers.`,
  );
}

/** `read` gives the tensors of one safetensors file as they are stored. */
export async function readHuggingFace(
  folder: string,
  read: (path: string) => Promise<Weights>,
  file?: string,
): Promise<TrainingState> {
  const { config: stated, metadata } = await readHuggingFaceConfig(join(folder, CONFIG_FILE));
  const stored = new Map<string, NamedArray>();
  for (const part of await partsOf(folder, file)) {
    for (const [name, array] of await read(join(folder, part))) stored.set(name, array);
  }
  // As in transformers: a tied pair may be stored under either name, and two that differ are not tied after all.
  const head = stored.get(HEAD);
  if (stated.tied && head && !stored.has(EMBEDDING)) stored.set(EMBEDDING, head);
  const weights = trainedWeights(stored, stated.tied ? undefined : metadataOf(stated));
  const config = { ...stated, tied: stated.tied && !weights.has(HEAD) };
  const problem = llamaMisfit(config, weights);
  if (problem)
    throw new UserError(`${folder} does not hold the Llama that its ${CONFIG_FILE} describes: ${problem}.`);
  return untrained(repaired(weights, config, 'neighbours'), { ...metadata, ...metadataOf(config) });
}
