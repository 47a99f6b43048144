// Llama's recipe: its settings, network, data and evaluation.
import type { ShardSet } from '@millrace/core';
import { scoreWindows } from '@millrace/eval/internal';
import { windowDataset } from '@millrace/features/internal';
import { tokenizerOfMetadata } from '@millrace/ingest';
import type { Llama } from '@millrace/models';
import type { Recipe } from '../recipe.js';
import { count } from '../numbers.js';
import { byteCounter, listTooLong, TOO_LONG_FILE, warnOfUnused, windowsOf } from './data.js';
import { LLAMA_DTYPES, LLAMA_EXPORTS } from './exports.js';
import { fineTuneLlama } from './fine-tuning.js';
import { keyingOf } from './keying.js';
import { createLlama, recogniseLlama } from './network.js';
import { predict, type TextPiece, type TextRequest } from './predictions.js';
import { LLAMA_DEFAULTS, LLAMA_PRESETS, llamaSchema, type LlamaSettings, resolveAuto } from './settings.js';
import { commonTokenizer } from './tokenizer.js';

const prepared = new WeakSet<ShardSet>();

export const llama: Recipe<Llama, LlamaSettings, TextRequest, TextPiece> = {
  name: 'llama',
  kinds: ['tokens'],
  unit: 'tokens',
  metrics: ['loss'],
  schema: llamaSchema,
  defaults: LLAMA_DEFAULTS,
  formerDefaults: { data: { packing: false } },
  presets: LLAMA_PRESETS,
  recognise: recogniseLlama,
  create: createLlama,
  fineTune: fineTuneLlama,
  keying: keyingOf,
  windowOf: ({ window }) => window,

  async prepare(network, shards, given, isAuto, log) {
    const train = await windowsOf(network, shards, 'train', given);
    const val = await windowsOf(network, shards, 'val', given);
    warnOfUnused(network, [train, val], log, `the run's ${TOO_LONG_FILE}`);
    prepared.add(shards);
    const data = windowDataset(shards, 'train', train, given.train.batch_size);
    const settings = resolveAuto(given, network, data.batchesPerEpoch, isAuto);
    return {
      settings,
      data,
      validate: windowDataset(shards, 'val', val, given.train.batch_size),
      onStart: (run) => listTooLong([train, val], run),
    };
  },

  async evaluate(network, shards, split, { settings, signal, log }) {
    const { windows = Infinity } = settings.eval;
    const tokenizer = await commonTokenizer(
      await tokenizerOfMetadata(network.metadata),
      network.config.vocab_size,
      shards,
      log,
    );
    const all = await windowsOf(network, shards, split, settings);
    // A run has said so before its first step.
    if (!prepared.has(shards)) warnOfUnused(network, [all], log);
    if (all.rows > windows)
      log.info(
        `Scoring ${count(windows)} of ${count(all.rows)} windows, from all over the split; --set eval.windows=none scores all.`,
      );
    return scoreWindows(network, shards, all, {
      windows,
      signal,
      bytesOf: tokenizer && byteCounter(tokenizer),
    });
  },

  predict,
  exports: LLAMA_EXPORTS,
  dtypes: LLAMA_DTYPES,
};
