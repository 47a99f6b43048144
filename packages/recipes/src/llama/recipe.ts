// Llama's recipe: its settings, network, data and evaluation.
import { evaluateLlama } from '@millrace/eval';
import { usableWindows } from '@millrace/eval/internal';
import { tokenDataset } from '@millrace/features';
import { tokenizerOfMetadata } from '@millrace/ingest';
import type { Llama } from '@millrace/models';
import type { Recipe } from '../recipe.js';
import { count } from '../numbers.js';
import { LLAMA_DTYPES, LLAMA_EXPORTS } from './exports.js';
import { keyingOf } from './keying.js';
import { createLlama, recogniseLlama } from './network.js';
import { predict, type TextPiece, type TextRequest } from './predictions.js';
import { LLAMA_DEFAULTS, LLAMA_PRESETS, llamaSchema, type LlamaSettings, resolveAuto } from './settings.js';
import { commonTokenizer } from './tokenizer.js';

const MOST_WARNINGS = 5;

export const llama: Recipe<Llama, LlamaSettings, TextRequest, TextPiece> = {
  name: 'llama',
  kinds: ['tokens'],
  unit: 'tokens',
  metrics: ['loss'],
  schema: llamaSchema,
  defaults: LLAMA_DEFAULTS,
  presets: LLAMA_PRESETS,
  recognise: recogniseLlama,
  create: createLlama,
  keying: keyingOf,
  windowOf: ({ window }) => window,

  prepare(network, shards, given, isAuto, log) {
    const [windows, heldOut] = [
      usableWindows(network, shards, 'train'),
      usableWindows(network, shards, 'val'),
    ];
    for (const { source, tokens } of [...windows.tooShort, ...heldOut.tooShort].slice(0, MOST_WARNINGS))
      log.warn(
        `${source} has ${tokens} tokens, too few for one window of ${windows.length}, and is not used.`,
      );
    const options = { batchSize: given.train.batch_size, length: windows.length };
    const data = tokenDataset(shards, 'train', options);
    const settings = resolveAuto(given, network, data.batchesPerEpoch, isAuto);
    return { settings, data, validate: tokenDataset(shards, 'val', options) };
  },

  async evaluate(network, shards, split, { settings, signal, log }) {
    const { windows = Infinity } = settings.eval;
    await commonTokenizer(
      await tokenizerOfMetadata(network.metadata),
      network.config.vocab_size,
      shards,
      log,
    );
    const { rows } = usableWindows(network, shards, split);
    if (rows > windows)
      log.info(
        `Scoring ${count(windows)} of ${count(rows)} windows, from all over the split; --set eval.windows=none scores all.`,
      );
    return evaluateLlama(network, shards, split, { windows, signal });
  },

  predict,
  exports: LLAMA_EXPORTS,
  dtypes: LLAMA_DTYPES,
};
