// GRP's recipe: its settings, network, data and evaluation.
import { type Players, UserError } from '@millrace/core';
import { playersOf } from '@millrace/core/internal';
import { evaluateGrp, type PredictionRecord, ptsFor } from '@millrace/eval';
import { gameDataset } from '@millrace/features';
import { Grp, grpToOnnx } from '@millrace/models';
import { grpConfigOf, requirePlayers } from '@millrace/models/internal';
import type { PredictRequest, Recipe, Sources } from '../recipe.js';
import { readMortalConfig } from './mortal-config.js';
import { GRP_DEFAULTS, grpSchema, type GrpSettings, MORTAL_PRESET, resolveAuto } from './settings.js';
import { encodePth } from './state-file.js';

/** Those of the weights, or else of the data. */
async function playersFor(sources: Sources): Promise<Players> {
  const stored = sources.weights && grpConfigOf(sources.weights.state.weights);
  if (stored && sources.purpose === 'use') return stored.players;
  const { manifest, folder } = await sources.shards();
  if (stored) requirePlayers(stored, playersOf(manifest), `${folder} holds games of`);
  return playersOf(manifest);
}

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

  async create({ model, data, reward, seed }, sources) {
    const players = await playersFor(sources);
    if ((data.players ?? players) !== players)
      throw new UserError(`data.players is ${data.players}, but the games or weights are for ${players}.`);
    ptsFor(players, reward.pts);
    return new Grp({ hiddenSize: model.hidden_size, layers: model.num_layers, players }, seed);
  },

  prepare(network, shards, given, isAuto) {
    const [games, batchSize] = [shards.manifest.rows.train, given.train.batch_size];
    const { batchesPerEpoch } = gameDataset(shards, 'train', { batchSize });
    const reward = { ...given.reward, pts: ptsFor(network.config.players, given.reward.pts) };
    const settings = resolveAuto({ ...given, reward }, games, batchesPerEpoch, isAuto);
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
  exports: {
    pth: ({ state, settings, out }) => ({ [out]: encodePth(state, settings) }),
    onnx: async (job) => ({ [job.out]: await job.withNetwork(grpToOnnx) }),
  },
};
