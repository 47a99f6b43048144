// The classifier's recipe: its settings, network, data and evaluation.
import { type Encoding, encodingOf, UserError } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { evaluateClassifier } from '@millrace/eval';
import { ensembleValidator } from '@millrace/eval/internal';
import { labelledDataset } from '@millrace/features';
import { requireClasses } from '@millrace/features/internal';
import { Classifier, classifierToOnnx } from '@millrace/models';
import { classifierConfigOf, encodingIn, safetensorsPieces } from '@millrace/models/internal';
import { tableKeying } from '../held-out/table-keying.js';
import type { Recipe, Sources } from '../recipe.js';
import { epochLines } from './epoch-line.js';
import { withImageSettings } from './image-settings.js';
import { backboneBeside, backboneKeeper, keptBackboneOf, rememberBackbone } from './kept-backbone.js';
import { BROS_PRESET, readOriginalConfig } from './original-config.js';
import type { ClassRequest, ClassifiedRow } from './predictions.js';
import {
  CLASSIFIER_DEFAULTS,
  classifierSchema,
  type ClassifierSettings,
  modelSettings,
  networkConfig,
  resolveAuto,
} from './settings.js';
import { applyThreshold, ensembleFor, withThreshold } from './table-ensemble.js';

/** Weights keep the encoding that they were trained with. A new run from them has its own data's baseline. */
async function encodingFor(sources: Sources): Promise<Encoding> {
  const { weights, purpose } = sources;
  const kept = weights && encodingIn(weights.state, weights.path);
  if (kept && purpose !== 'train') return kept;
  const shards = await sources.shards();
  requireClasses(shards);
  const learnt = encodingOf(shards);
  const counts = new Map(learnt.classes.map((name, label) => [name, learnt.counts[label]]));
  return kept ? { ...kept, counts: kept.classes.map((name) => counts.get(name) ?? 0) } : learnt;
}

export const classifier: Recipe<Classifier, ClassifierSettings, ClassRequest, ClassifiedRow[]> = {
  name: 'classifier',
  kinds: ['table', 'images'],
  unit: 'rows',
  metrics: ['loss', 'accuracy'],
  schema: classifierSchema,
  defaults: CLASSIFIER_DEFAULTS,
  formerDefaults: { data: { crop: 0 } },
  presets: { bros: BROS_PRESET },
  readOriginalConfig,

  recognise(weights, metadata) {
    const config = classifierConfigOf(weights, metadata);
    return config && modelSettings(config);
  },

  async create(settings, sources) {
    const encoding = await encodingFor(sources);
    const config = networkConfig(settings, encoding);
    const network = new Classifier(
      encoding,
      config,
      settings.seed,
      await ensembleFor(settings, encoding, sources),
    );
    applyThreshold(network, settings.model.threshold);
    rememberBackbone(network, sources);
    return network;
  },

  keying: tableKeying,

  async prepare(network, shards, given, isAuto, log) {
    if (sum(encodingOf(shards).counts) === 0)
      throw new UserError(`${shards.folder} has no labelled training rows.`);
    const { settings, stepsPerEpoch } = resolveAuto(
      withImageSettings(given, network, shards.manifest.rows.train, isAuto),
      network.config,
      shards.manifest.rows.train,
      isAuto,
      network.ensemble?.fitted,
    );
    const options = { batchSize: settings.train.batch_size, encoding: network.encoding };
    const heldOut = labelledDataset(shards, 'val', options);
    const { crop = 0, flip = false } = settings.data;
    const augmentation = crop > 0 || flip ? { crop, flip } : undefined;
    return {
      settings,
      data: labelledDataset(shards, 'train', { ...options, augmentation }),
      validate: network.ensemble ? ensembleValidator(network, network.ensemble, heldOut) : heldOut,
      reporter: epochLines(stepsPerEpoch, log),
      onStart: await backboneKeeper(network, shards),
    };
  },

  evaluate: evaluateClassifier,
  // Loaded on demand, since it brings the readers of raw files with it.
  async *predict(...args) {
    yield* (await import('./predictions.js')).predict(...args);
  },
  exports: {
    onnx: async (job) => ({
      [job.out]: await job.withNetwork(async (network) =>
        classifierToOnnx(network, (await keptBackboneOf(network))?.bytes),
      ),
    }),
    safetensors: async (job) => ({
      [job.out]: safetensorsPieces(
        await job.withNetwork((network) => withThreshold(job.state.weights, network)),
        { ...job.state.metadata, model: 'classifier' },
      ),
      ...(await backboneBeside(job)),
    }),
  },
};
