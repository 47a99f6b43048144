// Pairs that are not edges: fresh ones for training, and fixed ones for evaluation.
import type { Edges, Graph, Split } from '@millrace/core';
import { isUndirected, shapeOf } from '@millrace/core/internal';
import { Draws, mix } from './draws.js';
import type { RelationIndex } from './relation-index.js';

/** Both ends of an edge may be joined to everything that can be drawn, so drawing has to give up. */
const ATTEMPTS = 100;
/** In a fuller relation, finding a pair that is no edge takes too many draws. */
const LEAST_FREE_SHARE = 0.01;

/** Leaves its pair in `row` and `column`, since millions are drawn. */
export class NegativeSampler {
  row = 0;
  column = 0;

  /** In training, a directed relation also meets a node paired with itself, as it will in ranking. */
  constructor(
    private readonly draws: Draws,
    private readonly isTraining = false,
  ) {}

  /** Draws both ends evenly. Returns whether it found a free pair. */
  uniform(index: RelationIndex): boolean {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      this.row = this.draws.below(index.rows.degrees.length);
      this.column = this.draws.below(index.columns.degrees.length);
      if (this.isFree(index)) return true;
    }
    return false;
  }

  /** Keeps one end of an edge by a coin, and draws the other by degree or else evenly. */
  corrupt(index: RelationIndex, row: number, column: number, byDegree: boolean): boolean {
    const { draws } = this;
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const keepsRow = draws.float() < 0.5;
      const end = keepsRow ? index.columns : index.rows;
      const drawn = byDegree ? end.drawByDegree(draws) : draws.below(end.degrees.length);
      this.row = keepsRow ? row : drawn;
      this.column = keepsRow ? drawn : column;
      if (this.isFree(index)) return true;
    }
    return false;
  }

  private isFree(index: RelationIndex): boolean {
    const { row, column } = this;
    return this.isTraining && index.isDirected ? !index.has(row, column) : index.isFree(row, column);
  }
}

/** Whether enough of a relation's pairs are not training edges for it to be given negatives. */
export function hasRoomForNegatives(graph: Graph, relation: number): boolean {
  const { family, rowCount, columnCount } = shapeOf(graph, relation);
  const { rows, columns } = graph.edges.train[relation];
  const isSquare = family.rowType === family.columnType;
  const pairs = (rowCount * (columnCount - Number(isSquare))) / (isUndirected(family) ? 2 : 1);
  let taken = rows.length;
  for (let i = 0; isSquare && i < rows.length; i++) if (rows[i] === columns[i]) taken--;
  return pairs - taken > LEAST_FREE_SHARE * pairs;
}

export interface FixedNegatives {
  /** No pair twice, and none that the validation and test splits share. */
  readonly uniform: Edges;
  readonly degreeMatched: Edges;
}

/**
 * One negative of each kind for each edge, or fewer where they cannot be found. They depend on the graph
 * alone, so every run meets the same ones. `index` must know all the splits.
 */
export function fixedNegatives(
  index: RelationIndex,
  edges: Edges,
  relation: number,
  split: Split,
): FixedNegatives {
  function collect(kind: string, find: (sampler: NegativeSampler, edge: number) => boolean): Edges {
    const draws = new Draws('fixed negatives', kind, split, relation);
    const sampler = new NegativeSampler(draws);
    const [rows, columns] = [edges.rows.slice(), edges.columns.slice()];
    let count = 0;
    for (let edge = 0; edge < rows.length; edge++) {
      draws.startAt(edge);
      if (!find(sampler, edge)) continue;
      rows[count] = sampler.row;
      columns[count++] = sampler.column;
    }
    return { rows: rows.subarray(0, count), columns: columns.subarray(0, count) };
  }

  const used = new Set<number>();
  function isFresh({ row, column }: NegativeSampler): boolean {
    const [low, high] = index.isUndirected && row > column ? [column, row] : [row, column];
    // A hash gives half of all pairs to validation and half to testing.
    const owner = mix(mix(mix(relation) + low) + high) & 1 ? 'val' : 'test';
    if (split !== 'train' && split !== owner) return false;
    return used.size < used.add(low * index.columns.degrees.length + high).size;
  }
  return {
    uniform: collect('uniform', (sampler) => {
      for (let attempt = 0; attempt < ATTEMPTS && sampler.uniform(index); attempt++)
        if (isFresh(sampler)) return true;
      return false;
    }),
    degreeMatched: collect('degree', (sampler, edge) =>
      sampler.corrupt(index, edges.rows[edge], edges.columns[edge], true),
    ),
  };
}
