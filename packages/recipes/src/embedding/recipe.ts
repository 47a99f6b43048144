// The embedding converter's recipe: its settings, network, data and evaluation.
import { format, parse } from 'node:path';
import { UserError } from '@millrace/core';
import { pairWidthsOf } from '@millrace/core/internal';
import { evaluateEmbedding } from '@millrace/eval';
import { requireWidths, validateEmbedding } from '@millrace/eval/internal';
import { pairDataset } from '@millrace/features';
import { EmbeddingConverter, embeddingToOnnx } from '@millrace/models';
import { embeddingConfigOf } from '@millrace/models/internal';
import type { Recipe } from '../recipe.js';
import { readConverterConfig } from './original-config.js';
import type { VectorBlock, VectorRequest } from './predictions.js';
import {
  dropoutFor,
  EMBEDDING_DEFAULTS,
  EMBEDDING_PRESETS,
  embeddingSchema,
  type EmbeddingSettings,
  resolveAuto,
} from './settings.js';

export const embedding: Recipe<EmbeddingConverter, EmbeddingSettings, VectorRequest, VectorBlock> = {
  name: 'embedding',
  kinds: ['pairs'],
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
    const batchSize = given.train.batch_size;
    const data = pairDataset(shards, 'train', { batchSize });
    return {
      settings: resolveAuto(given, { pairs: data.rows, batchesPerEpoch: data.batchesPerEpoch }, isAuto),
      data,
      validate: (batches = Infinity, signal, ranks) =>
        validateEmbedding(network, shards, batches * batchSize, signal, ranks),
    };
  },

  evaluate: evaluateEmbedding,
  // Loaded on demand, since it brings the readers of raw files with it.
  async *predict(network, request) {
    yield* (await import('./predictions.js')).predict(network, request);
  },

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
