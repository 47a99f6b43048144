// Ties the embedding converter's stages together for the commands.
import { format, parse } from 'node:path';
import { UserError } from '@millrace/core';
import { pairWidthsOf } from '@millrace/core/internal';
import { evaluateEmbedding } from '@millrace/eval';
import { requireWidths, validateEmbedding } from '@millrace/eval/internal';
import { denseBatchesPerEpoch, pairBatches } from '@millrace/features';
import { EmbeddingConverter, embeddingToOnnx } from '@millrace/models';
import { embeddingConfigOf } from '@millrace/models/internal';
import type { ModelEntry } from '../model-entry.js';
import { readConverterConfig } from './original-config.js';
import {
  dropoutFor,
  EMBEDDING_DEFAULTS,
  EMBEDDING_PRESETS,
  embeddingSchema,
  type EmbeddingSettings,
  withRecipe,
} from './settings.js';

export const embedding: ModelEntry<EmbeddingConverter, EmbeddingSettings> = {
  name: 'embedding',
  unit: 'rows',
  metrics: ['loss', 'cosine', 'top1', 'validation_score'],
  schema: embeddingSchema,
  defaults: EMBEDDING_DEFAULTS,
  presets: EMBEDDING_PRESETS,
  readOriginalConfig: readConverterConfig,

  recognise(weights) {
    const config = embeddingConfigOf(weights);
    return config && { network: config.network, hidden: config.hidden };
  },

  async create({ model, seed }, sources) {
    const given = sources.weights && embeddingConfigOf(sources.weights.state.weights);
    if (given && sources.purpose === 'use') return new EmbeddingConverter(given, null);
    const shards = await sources.shards();
    const { source: sourceWidth, target: targetWidth } = pairWidthsOf(shards);
    const dropout = model.dropout ?? dropoutFor(shards.manifest.rows.train);
    return new EmbeddingConverter(
      { sourceWidth, targetWidth, ...given, ...model, dropout },
      given ? null : seed,
    );
  },

  prepare(network, shards, given, isAuto) {
    requireWidths(network, shards);
    const train = shards.split('train');
    const { batch_size: batchSize } = given.train;
    const batchesPerEpoch = denseBatchesPerEpoch(train, batchSize);
    const order = { batchSize, seed: given.seed, epochs: Infinity };
    return {
      settings: withRecipe(given, { pairs: train.rows, batchesPerEpoch }, isAuto),
      data: {
        batchesPerEpoch,
        batches: (from) => pairBatches(shards, 'train', { ...order, from }),
      },
      validate: (batches = Infinity, signal, ranks) =>
        validateEmbedding(network, shards, batches * batchSize, signal, ranks),
    };
  },

  evaluate: evaluateEmbedding,
  predictions: () => import('./predictions.js'),

  exports: {
    async onnx(job) {
      const { out } = job;
      const hashPath = format({ ...parse(out), base: undefined, ext: '.hash' });
      if (parse(out).ext === '.hash')
        throw new UserError(`--out ${out}: name the .onnx file. Its .hash goes beside it.`);
      const { onnx, hash } = await job.withNetwork(embeddingToOnnx);
      return { [out]: onnx, [hashPath]: hash };
    },
  },
};
