// Ties Llama's stages together for the commands.
import { evaluateLlama } from '@millrace/eval';
import { usableWindows } from '@millrace/eval/internal';
import { tokenBatches } from '@millrace/features';
import { tokenizerOfMetadata } from '@millrace/ingest';
import type { Llama } from '@millrace/models';
import type { ModelEntry } from '../model-entry.js';
import { count, say, warn } from '../terminal.js';
import { validationOn } from '../training/validation.js';
import { LLAMA_EXPORTS } from './exports.js';
import { keyingOf } from './keying.js';
import { createLlama, recogniseLlama } from './network.js';
import { LLAMA_DEFAULTS, LLAMA_PRESETS, llamaSchema, type LlamaSettings, withRecipe } from './settings.js';
import { commonTokenizer } from './tokenizer.js';

const MOST_WARNINGS = 5;

export const llama: ModelEntry<Llama, LlamaSettings> = {
  name: 'llama',
  unit: 'tokens',
  metrics: ['loss'],
  schema: llamaSchema,
  defaults: LLAMA_DEFAULTS,
  presets: LLAMA_PRESETS,
  recognise: recogniseLlama,
  create: createLlama,
  keying: keyingOf,
  windowOf: ({ config }) => config.max_seq_len,

  prepare(network, shards, given, isAuto) {
    const [windows, heldOut] = [
      usableWindows(network, shards, 'train'),
      usableWindows(network, shards, 'val'),
    ];
    for (const { source, tokens } of [...windows.tooShort, ...heldOut.tooShort].slice(0, MOST_WARNINGS))
      warn(`${source} has ${tokens} tokens, too few for one window of ${windows.length}, and is not used.`);
    const batchSize = given.train.batch_size;
    const batchesPerEpoch = Math.ceil(windows.rows / batchSize);
    const settings = withRecipe(
      { ...given, model: { ...given.model, ...network.config } },
      batchesPerEpoch,
      isAuto,
    );
    // The cursor counts windows, so windows of another length are other data.
    const train = {
      checksums: shards.split('train').checksums.map((checksum) => `${checksum}/${windows.length}`),
    };
    return {
      settings,
      data: {
        batchesPerEpoch,
        batches: (from) => tokenBatches(windows, { batchSize, seed: settings.seed, epochs: Infinity, from }),
        identity: train,
      },
      validate: validationOn(network, (seed) => tokenBatches(heldOut, { batchSize, seed })),
    };
  },

  async evaluate(network, shards, split, { settings, signal }) {
    const { windows = Infinity } = settings.eval;
    await commonTokenizer(await tokenizerOfMetadata(network.metadata), network.config.vocab_size, shards);
    const { rows } = usableWindows(network, shards, split);
    if (rows > windows)
      say(
        `Scoring ${count(windows)} of ${count(rows)} windows, from all over the split; --set eval.windows=none scores all.`,
      );
    return evaluateLlama(network, shards, split, { windows, signal });
  },

  predictions: () => import('./predictions.js'),
  exports: LLAMA_EXPORTS,
};
