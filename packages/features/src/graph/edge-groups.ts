// The normalised adjacencies that the encoder sends messages along. They are built from training edges alone.
import type { EdgeGroup, Edges, Graph, SparseRows } from '@millrace/core';
import { isUndirected, sparseRows } from '@millrace/core/internal';

/** One over the root of each row's length, and 0 for an empty row. */
function scalesOf({ offsets }: SparseRows): Float32Array {
  const scales = new Float32Array(offsets.length - 1);
  for (let row = 0; row < scales.length; row++) {
    const degree = offsets[row + 1] - offsets[row];
    scales[row] = degree && 1 / Math.sqrt(degree);
  }
  return scales;
}

/** `relations` has targets as rows. Within one node type, every relation also gets a loop at every node. */
function groupOf(
  graph: Graph,
  { name, targetType, sourceType }: Pick<EdgeGroup, 'name' | 'targetType' | 'sourceType'>,
  relations: readonly Edges[],
  isMirrored = false,
): EdgeGroup {
  function stacked(matrices: readonly Edges[], type: number): SparseRows {
    const count = graph.types[type].ids.length;
    return sparseRows(matrices.length * count, (entry) => {
      for (const [r, { rows, columns }] of matrices.entries()) {
        for (let i = 0; i < rows.length; i++) {
          entry(r * count + rows[i], columns[i]);
          if (isMirrored && rows[i] !== columns[i]) entry(r * count + columns[i], rows[i]);
        }
        if (targetType === sourceType) for (let node = 0; node < count; node++) entry(r * count + node, node);
      }
    });
  }
  const byTarget = stacked(relations, targetType);
  const bySource = isMirrored ? byTarget : stacked(relations.map(reversed), sourceType);
  const targetScales = scalesOf(byTarget);
  const sourceScales = isMirrored ? targetScales : scalesOf(bySource);
  return {
    name,
    targetType,
    sourceType,
    relations: relations.length,
    byTarget,
    bySource,
    targetScales,
    sourceScales,
  };
}

const reversed = ({ rows, columns }: Edges): Edges => ({ rows: columns, columns: rows });

/** One group for each family and direction. A node type that none of them reaches gets one of loops alone. */
export function edgeGroups(graph: Graph): EdgeGroup[] {
  const groups = graph.families.flatMap((family, index) => {
    const { name, rowType, columnType } = family;
    const edgesGoing = (backward: boolean): Edges[] =>
      graph.edges.train.filter(
        (_, r) => graph.relations[r].family === index && graph.relations[r].backward === backward,
      );
    const forward = edgesGoing(false);
    const backward = family.symmetric && rowType !== columnType ? forward : edgesGoing(true);
    return [
      groupOf(
        graph,
        { name: `${name}.forward`, targetType: rowType, sourceType: columnType },
        forward,
        isUndirected(family),
      ),
      groupOf(
        graph,
        { name: `${name}.backward`, targetType: columnType, sourceType: rowType },
        backward.map(reversed),
      ),
    ].filter((group) => group.relations > 0);
  });
  const none = { rows: new Int32Array(), columns: new Int32Array() };
  for (const [type, { name }] of graph.types.entries()) {
    if (groups.some((group) => group.targetType === type)) continue;
    groups.push(groupOf(graph, { name: `${name}.self`, targetType: type, sourceType: type }, [none]));
  }
  return groups;
}
