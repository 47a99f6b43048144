// Ties Decagon's stages together for the commands.
import { readGraph, UserError } from '@millrace/core';
import { isTree, parseJson } from '@millrace/core/internal';
import { linkValidator } from '@millrace/eval';
import { encodeEmbeddings, VALIDATION_METRICS } from '@millrace/eval/internal';
import { edgeBatches, edgeBatchesPerEpoch, edgeGroups } from '@millrace/features';
import { leftOutOf } from '@millrace/features/internal';
import { Decagon } from '@millrace/models';
import type { ModelEntry, Sources } from '../model-entry.js';
import { say } from '../terminal.js';
import { evaluateWithProgress } from './ranking-progress.js';
import {
  DECAGON_DEFAULTS,
  decagonSchema,
  type DecagonSettings,
  negativesOf,
  POLYPHARMACY_PRESET,
  withRecipe,
} from './settings.js';

/** A weight belongs to a node or a relation. */
function requireSameGraph(network: Decagon, { weights }: Sources, folder: string): void {
  if (!weights || weights.state.metadata?.graph_names === network.metadata.graph_names) return;
  network.dispose();
  throw new UserError(
    `${weights.path} belongs to a graph with other nodes, relations or features than ${folder}. Name its own graph with --data, or train a new run.`,
  );
}

export const decagon: ModelEntry<Decagon, DecagonSettings> = {
  name: 'decagon',
  unit: 'edges',
  metrics: VALIDATION_METRICS,
  schema: decagonSchema,
  defaults: DECAGON_DEFAULTS,
  presets: { polypharmacy: POLYPHARMACY_PRESET },

  recognise(_, metadata) {
    const model = parseJson(metadata.decagon ?? '');
    return isTree(model) ? model : undefined;
  },

  async create({ model: { input_width, degree_prior, ...model }, seed }, sources) {
    const shards = await sources.shards();
    const graph = await readGraph(shards);
    const network = new Decagon(
      graph,
      edgeGroups(graph),
      { ...model, inputWidth: input_width, degreePrior: degree_prior },
      seed,
    );
    requireSameGraph(network, sources, shards.folder);
    if (sources.purpose === 'train' && !model.features && graph.types.some((type) => type.features))
      say('The graph has node features, which are used only with --set model.features=true.');
    return network;
  },

  prepare(network, shards, given, isAuto) {
    const { graph, families } = network;
    const settings = withRecipe(given, network, isAuto);
    const [{ negatives, degreeShare }, { shuffle }] = [negativesOf(settings, network), settings.data];
    const { batch_size: batchSize, val_steps = Infinity } = settings.train;
    const options = {
      batchSize,
      families,
      negatives,
      degreeShare,
      shuffle,
      seed: settings.seed,
      epochs: Infinity,
    };
    return {
      settings,
      data: {
        batchesPerEpoch: edgeBatchesPerEpoch(graph, options),
        batches: (from) => edgeBatches(graph, { ...options, from }),
      },
      validate: linkValidator(network, {
        degreeShare,
        mostEdges: (val_steps * batchSize) / 2,
        leftOut: leftOutOf(shards.split('val')),
      }),
      summary: ({ bestEpoch }) => ({
        json: { best_loss: bestEpoch?.loss ?? null, best_epoch: bestEpoch?.epoch ?? null },
        text: bestEpoch
          ? `The lowest training loss was ${bestEpoch.loss.toFixed(4)}, in epoch ${bestEpoch.epoch}.`
          : 'No epoch was finished.',
      }),
    };
  },

  evaluate: (network, shards, split, { settings, signal }) =>
    evaluateWithProgress(network, split, {
      ...negativesOf(settings, network),
      leftOut: leftOutOf(shards.split(split)),
      signal,
    }),
  predictions: () => import('./predictions.js'),
  exports: { parquet: async (job) => ({ [job.out]: await job.withNetwork(encodeEmbeddings) }) },
};
