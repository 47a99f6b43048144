import { UserError } from '@millrace/core';
import { type Side, SIDES } from '@millrace/core/internal';
import {
  type ConvertOptions,
  convertPairs,
  type ConvertPairsOptions,
  type EmbedderOptions,
} from '@millrace/ingest';
import {
  EMBEDDER_KEYS,
  parseEmbedderOptions,
  type SampleOptions,
  samplePairs,
} from '@millrace/ingest/internal';
import type { KindEntry } from '../kind-entry.js';

type Request = ConvertPairsOptions & { readonly [Key in `${Side}Column`]?: string };

function embedderOf(request: ConvertOptions, side: Side): EmbedderOptions | undefined {
  const flags = new Map<string, unknown>(Object.entries(request));
  const given = EMBEDDER_KEYS.map(
    (key) => [key, flags.get(side + key[0].toUpperCase() + key.slice(1))] as const,
  ).filter(([, value]) => value !== undefined);
  if (given.length === 0) return undefined;
  if (!flags.has(`${side}Model`)) throw new UserError(`--${side}-${given[0][0]} needs --${side}-model.`);
  return parseEmbedderOptions(Object.fromEntries(given), (key) => `--${side}-${key}`);
}

export const pairs: KindEntry = {
  name: 'pairs',
  sampleCount: 1000,
  convert(request: Request) {
    const [source, target] = SIDES.map((side) => embedderOf(request, side));
    if (!source !== !target)
      throw new UserError(`Images need two embedders: give --${source ? 'target' : 'source'}-model too.`);
    return convertPairs({
      embedders: source && target && { source, target },
      columns: { source: request.sourceColumn, target: request.targetColumn },
      ...request,
    });
  },
  sample: (request: SampleOptions & { vectorWidth?: number }) =>
    samplePairs({ ...request, width: request.vectorWidth }),
};
