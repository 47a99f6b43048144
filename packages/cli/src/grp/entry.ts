// Ties GRP's stages together for the commands.
import { evaluateGrp } from '@millrace/eval';
import { gameBatches, gameBatchesPerEpoch } from '@millrace/features';
import { Grp } from '@millrace/models';
import { grpConfigOf } from '@millrace/models/internal';
import type { ModelEntry } from '../model-entry.js';
import { validationOn } from '../training/validation.js';
import { readMortalConfig } from './mortal-config.js';
import { GRP_DEFAULTS, grpSchema, type GrpSettings, MORTAL_PRESET, withRecipe } from './settings.js';
import { encodePth } from './state-file.js';

export const grp: ModelEntry<Grp, GrpSettings> = {
  name: 'grp',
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
    const [games, heldOut] = [shards.split('train'), shards.split('val')];
    const batchSize = given.train.batch_size;
    const batchesPerEpoch = gameBatchesPerEpoch(games, batchSize);
    const settings = withRecipe(given, games.rows, batchesPerEpoch, isAuto);
    const order = {
      batchSize,
      seed: settings.seed,
      epochs: Infinity,
      shuffleSeats: settings.data.shuffle_seats,
    };
    return {
      settings,
      data: { batchesPerEpoch, batches: (from) => gameBatches(games, { ...order, from }) },
      validate: validationOn(network, (seed) => gameBatches(heldOut, { batchSize, seed })),
    };
  },

  evaluate: evaluateGrp,
  predictions: () => import('./predictions.js'),
  exports: { pth: ({ state, settings, out }) => ({ [out]: encodePth(state, settings) }) },
};
