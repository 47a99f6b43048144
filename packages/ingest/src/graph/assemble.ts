// Turns what was collected into a graph that does not depend on the order of files or rows: nodes and relations
// are sorted by name, duplicates merged, small relations dropped and the rest split.
import { type Graph, type NodeType, UserError } from '@millrace/core';
import { SPLITS } from '@millrace/core/internal';
import type { Collector, Ids, RawFamily, RawRelation } from './collector.js';
import {
  isUndirectedSpec,
  mergedPairs,
  type Numbering,
  type Relation,
  type SplitOptions,
  splitRelations,
} from './relations.js';
import { edgesIn } from './split.js';

/** Each relation has a row of its own for every node, in the encoder and in the samplers. */
const MOST_RELATIONS_TIMES_NODES = 100_000_000;

const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

function sortedNumbering({ numbers }: Ids, isUsed?: Uint8Array): Numbering {
  const ids = [...numbers.keys()].filter((_, number) => isUsed?.[number] ?? true).sort();
  const renumbered = new Int32Array(numbers.size).fill(-1);
  ids.forEach((id, number) => (renumbered[numbers.get(id) as number] = number));
  return { ids, renumbered };
}

/** A family's relations that have enough distinct pairs, in order. */
function keptRelations(collector: Collector, family: RawFamily, skip: SplitOptions['skip']): RawRelation[] {
  const { rows, columns, min_pairs } = family.spec;
  const asRead = [rows, columns].map((type) => ({
    renumbered: Int32Array.from(collector.idsOf(type).numbers.values()),
  }));
  const isUndirected = isUndirectedSpec(family);
  return family.relations
    .flatMap((byName) => [...byName.values()].sort((a, b) => byText(a.name, b.name)))
    .filter(({ name, source, pairs }) => {
      if (min_pairs <= 1) return true;
      const { length } = mergedPairs(pairs, asRead, asRead[1].renumbered.length, { isUndirected }).pairs;
      if (length < min_pairs)
        skip({
          source,
          reason: 'too-small',
          detail: `${name} has ${length} pairs, fewer than the ${min_pairs} that are kept`,
        });
      return length >= min_pairs;
    });
}

function nodeType(
  collector: Collector,
  name: string,
  nodes: Numbering,
  skip: SplitOptions['skip'],
): NodeType {
  const given = collector.features.get(name);
  if (!given) return { name, ids: nodes.ids };
  const strangers = new Set<number>();
  const isUsed = new Uint8Array(given.names.numbers.size);
  given.pairs.each((node, feature) =>
    nodes.renumbered[node] < 0 ? strangers.add(node) : (isUsed[feature] = 1),
  );
  if (strangers.size > 0)
    skip({
      source: given.source,
      reason: 'ignored',
      detail: `${strangers.size} of its ids have features but no edges`,
    });
  const features = sortedNumbering(given.names, isUsed);
  const count = features.ids.length;
  if (count === 0) return { name, ids: nodes.ids };
  const edges = edgesIn(mergedPairs(given.pairs, [nodes, features], count), 0, count);
  return { name, ids: nodes.ids, features: { names: features.ids, ...edges } };
}

export function assemble(collector: Collector, options: SplitOptions): Graph {
  const kept = [...collector.families.values()]
    .sort((a, b) => byText(a.spec.name, b.spec.name))
    .map((family) => ({ family, relations: keptRelations(collector, family, options.skip) }));
  for (const { family, relations } of kept) {
    if (relations.length > 0) continue;
    const { name, min_pairs } = family.spec;
    throw new UserError(
      `No relation of ${name} has ${min_pairs} pairs or more. Lower --min-pairs, or min_pairs in a config.`,
    );
  }

  const typeNames = [...new Set(kept.flatMap(({ family: { spec } }) => [spec.rows, spec.columns]))].sort();
  const endsOf = ({ spec }: RawFamily): number[] =>
    [spec.rows, spec.columns].map((name) => typeNames.indexOf(name));
  const used = typeNames.map((name) => new Uint8Array(collector.idsOf(name).numbers.size));
  let size = 0;
  for (const { family, relations } of kept) {
    const [rows, columns] = endsOf(family).map((type) => used[type]);
    for (const { pairs } of relations) pairs.each((row, column) => (rows[row] = columns[column] = 1));
    size += relations.length * Math.max(rows.length, columns.length);
  }
  if (size > MOST_RELATIONS_TIMES_NODES) {
    throw new UserError(
      `The graph's relations times its nodes come to ${size}, past the limit of ${MOST_RELATIONS_TIMES_NODES}. Drop rare relations with --min-pairs.`,
    );
  }
  const numberings = typeNames.map((name, type) => sortedNumbering(collector.idsOf(name), used[type]));

  const all = kept.flatMap(({ family, relations }) => {
    const ends = endsOf(family).map((type) => numberings[type]);
    const allTrain = !family.givenSplits.has('train') && !options.hasNamedSplits;
    return relations.map((relation): Relation => ({ ...relation, family, ends, allTrain }));
  });
  const edges = splitRelations(all, options);
  const [train, val, test] = SPLITS.map((_, split) => edges.map((relation) => relation[split]));
  const hasTarget = kept.some(({ family }) => family.spec.target);
  return {
    types: typeNames.map((name, type) => nodeType(collector, name, numberings[type], options.skip)),
    families: kept.map(({ family }) => {
      const { name, symmetric, decoder, target } = family.spec;
      const [rowType, columnType] = endsOf(family);
      return { name, rowType, columnType, symmetric, decoder, target: target || !hasTarget };
    }),
    relations: kept.flatMap(({ relations }, family) =>
      relations.map(({ name, label, backward }) => ({ name, label, family, backward })),
    ),
    edges: { train, val, test },
  };
}
