// GRP's recipe: its settings, network, data and evaluation.
import { evaluateGrp, type PredictionRecord } from '@millrace/eval';
import { gameDataset } from '@millrace/features';
import { Grp } from '@millrace/models';
import { grpConfigOf } from '@millrace/models/internal';
import type { PredictRequest, Recipe } from '../recipe.js';
import { readMortalConfig } from './mortal-config.js';
import { GRP_DEFAULTS, grpSchema, type GrpSettings, MORTAL_PRESET, resolveAuto } from './settings.js';
import { encodePth } from './state-file.js';

export const grp: Recipe<Grp, GrpSettings, PredictRequest, PredictionRecord[]> = {
  name: 'grp',
  kinds: ['games'],
  unit: 'rounds',
  metrics: ['loss', 'accuracy'],
  schema: grpSchema,
  defaults: GRP_DEFAULTS,
  presets: { mortal: MORTAL_PRESET },
  configVariable: 'MORTAL_CFG',
  readOriginalConfig: readMortalConfig,

  recognise(weights) {
    const config = grpConfigOf(weights);
    return config && { hidden_size: config.hiddenSize, num_layers: config.layers };
  },

  create: ({ model, seed }) => new Grp({ hiddenSize: model.hidden_size, layers: model.num_layers }, seed),

  prepare(network, shards, given, isAuto) {
    const [games, batchSize] = [shards.manifest.rows.train, given.train.batch_size];
    const { batchesPerEpoch } = gameDataset(shards, 'train', { batchSize });
    const settings = resolveAuto(given, games, batchesPerEpoch, isAuto);
    return {
      settings,
      data: gameDataset(shards, 'train', { batchSize, shuffleSeats: settings.data.shuffle_seats }),
      validate: gameDataset(shards, 'val', { batchSize }),
    };
  },

  evaluate: evaluateGrp,
  // Loaded on demand, since it brings the readers of raw files with it.
  async *predict(...args) {
    yield* (await import('./predictions.js')).predict(...args);
  },
  exports: { pth: ({ state, settings, out }) => ({ [out]: encodePth(state, settings) }) },
};
