// What Decagon's weights say of themselves: the network's shape, and checksums of the graph that they belong to.
import type { Graph } from '@millrace/core';
import { asBuffer, sha256 } from '@millrace/core/internal';
import type { Metadata } from '../weights.js';
import type { DecagonConfig } from './config.js';

export function describe({ types, families, relations, edges }: Graph, config: DecagonConfig): Metadata {
  const {
    widths,
    features,
    inputWidth = null,
    decoders,
    degreePrior,
    embeddingWidth,
    statistics,
    loss,
  } = config;
  const names = [
    types.map((type) => [type.name, type.ids, features && type.features?.names]),
    families.map(({ name, rowType, columnType, symmetric }) => [name, rowType, columnType, symmetric]),
    relations.map(({ name, family, backward }) => [name, family, backward]),
  ];
  return {
    // As the `model` table of the settings has it.
    decagon: JSON.stringify({
      widths,
      features,
      input_width: inputWidth,
      families: config.families ?? null,
      degree_prior: degreePrior,
      decoders,
      embedding_width: embeddingWidth,
      statistics,
      // A softmax's scores are not logits.
      loss: loss === 'softmax' ? loss : undefined,
      // With no convolution, the recipe would choose whatever is left out here.
      ...(widths.length === 0 && {
        decoders: {
          ...Object.fromEntries(families.map(({ name, decoder }) => [name, decoder])),
          ...decoders,
        },
        statistics: statistics ?? [],
        loss: typeof loss === 'string' ? loss : 'cross_entropy',
      }),
    }),
    graph_names: sha256(JSON.stringify(names)),
    graph_edges: sha256(
      edges.train.map(({ rows, columns }) => sha256(asBuffer(rows)) + sha256(asBuffer(columns))).join(),
    ),
  };
}
