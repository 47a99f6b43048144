// Decagon's recipe: its settings, network, data and evaluation.
import { readGraph, UserError } from '@millrace/core';
import { isTree, parseJson } from '@millrace/core/internal';
import { evaluateDecagon, linkValidator, type ScoredLink } from '@millrace/eval';
import { encodeEmbeddings, VALIDATION_METRICS } from '@millrace/eval/internal';
import { edgeDataset, edgeGroups } from '@millrace/features';
import { leftOutOf } from '@millrace/features/internal';
import { Decagon } from '@millrace/models';
import type { ProgressBar } from '../log.js';
import type { Recipe, Sources } from '../recipe.js';
import { networkFor, settingsOf } from './network.js';
import type { LinkRequest } from './predictions.js';
import { DECAGON_DEFAULTS, DECAGON_PRESETS, decagonSchema, type DecagonSettings } from './settings.js';
import { negativesFor, resolveAuto } from './training.js';

/** A weight belongs to a node or a relation. */
function requireSameGraph(network: Decagon, { weights }: Sources, folder: string): void {
  if (!weights || weights.state.metadata?.graph_names === network.metadata.graph_names) return;
  network.dispose();
  throw new UserError(
    `${weights.path} belongs to a graph with other nodes, relations or features than ${folder}. Name its own graph with --data, or train a new run.`,
  );
}

export const decagon: Recipe<Decagon, DecagonSettings, LinkRequest, ScoredLink[]> = {
  name: 'decagon',
  kinds: ['graph'],
  unit: 'edges',
  metrics: VALIDATION_METRICS,
  schema: decagonSchema,
  defaults: DECAGON_DEFAULTS,
  presets: DECAGON_PRESETS,

  recognise(_, metadata) {
    const model = parseJson(metadata.decagon ?? '');
    return isTree(model) ? model : undefined;
  },

  async create({ model, seed }, sources) {
    const shards = await sources.shards();
    const graph = await readGraph(shards);
    const config = networkFor(graph, model);
    const network = new Decagon(graph, config.widths.length > 0 ? edgeGroups(graph) : [], config, seed);
    requireSameGraph(network, sources, shards.folder);
    if (sources.purpose === 'train' && !model.features && graph.types.some((type) => type.features))
      sources.log.info('The graph has node features, which are used only with --set model.features=true.');
    return network;
  },

  prepare(network, shards, given, isAuto) {
    const { graph, families } = network;
    const settings = resolveAuto(
      { ...given, model: settingsOf(network.config, given.model) },
      network,
      isAuto,
    );
    const [{ negatives, degreeShare }, { shuffle, candidates }] = [
      negativesFor(settings, network),
      settings.data,
    ];
    const { batch_size: batchSize, val_steps = Infinity } = settings.train;
    return {
      settings,
      data: edgeDataset(graph, { batchSize, families, negatives, degreeShare, candidates, shuffle }),
      validate: linkValidator(network, {
        degreeShare,
        mostEdges: (val_steps * batchSize) / 2,
        leftOut: leftOutOf(shards.split('val')),
        ranking: /^val\.(mrr|hits_at_)/.test(settings.train.monitor),
      }),
    };
  },

  async evaluate(network, shards, split, { settings, signal, log }) {
    // Ranking a large directed graph takes long enough to look like a hang.
    let progress: ProgressBar | undefined;
    function onRanking(done: number, total: number): void {
      progress ??= log.progress?.('ranking');
      progress?.update(done, total, () => `${((100 * done) / total).toFixed(1)}% of the edges`);
    }
    const options = { ...negativesFor(settings, network), leftOut: leftOutOf(shards.split(split)), signal };
    return evaluateDecagon(network, split, { ...options, onRanking }).finally(() => progress?.clear());
  },

  // Loaded on demand, since it brings the readers of raw files with it.
  async *predict(network, request) {
    yield* (await import('./predictions.js')).predict(network, request);
  },
  exports: { parquet: async (job) => ({ [job.out]: await job.withNetwork(encodeEmbeddings) }) },
};
