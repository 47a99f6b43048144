// Scores for pairs that are given by their own ids, and the likeliest links that the graph does not have.
import { type Split, UserError } from '@millrace/core';
import { bisect, emptyLinks, relationsWhere, shapeOf, SPLITS, sum } from '@millrace/core/internal';
import { RelationIndex } from '@millrace/features/internal';
import type { Decagon, Embeddings } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { calibrator, type Curve } from './calibration.js';
import { headlineRelations, usualShare } from './evaluate.js';
import { logitRows } from './ranks.js';

const MOST_PAIRS = 1e10;

export interface PairQuery {
  readonly source: string;
  readonly target: string;
  /** A relation's name or label, or a family's name. Without it, every relation that joins such nodes. */
  readonly relation?: string;
  /** Where the pair comes from, for messages. */
  readonly origin?: string;
}

export interface ScoredLink {
  readonly source: string;
  readonly relation: string;
  readonly target: string;
  readonly label?: string;
  /** The logit, unless the model was trained with the softmax loss. */
  readonly score: number;
  readonly probability: number;
  /** The split that has this edge, if one does. */
  readonly known?: Split;
}

interface Link {
  readonly relation: number;
  readonly row: number;
  readonly column: number;
}

const refusal = (origin: string | undefined, message: string): UserError =>
  new UserError(origin ? `${origin}: ${message}` : message);

/** Encodes the graph once. The caller disposes of it. */
export class LinkPredictor {
  private readonly embeddings: Embeddings;
  private readonly numbers: Map<string, number>[];
  private readonly scored: number[];
  private curves?: Curve[];
  private readonly byName = new Map<string, number[]>();

  constructor(private readonly model: Decagon) {
    const { graph, families } = model;
    this.numbers = graph.types.map(({ ids }) => new Map(ids.map((id, number) => [id, number])));
    this.scored = relationsWhere(graph, ({ name }) => families.includes(name));
    this.embeddings = model.embed();
  }

  /** In the pairs' order, with one link for each relation that a pair is scored under. */
  async score(pairs: Iterable<PairQuery>): Promise<ScoredLink[]> {
    const asked = [...pairs].flatMap((pair) => this.linksOf(pair).map((link) => ({ ...link, pair })));
    return (await this.describe(asked)).map((link, i) => ({
      ...link,
      source: asked[i].pair.source,
      target: asked[i].pair.target,
    }));
  }

  /** The `count` likeliest links that no split has, of a node, of a relation, or of a node in a relation. */
  async top({
    node,
    nodeType,
    relation: name,
    count,
  }: {
    node?: string;
    /** Needed where two types have a node of that id. */
    nodeType?: string;
    relation?: string;
    count: number;
  }): Promise<ScoredLink[]> {
    const { graph } = this.model;
    const type = node === undefined ? undefined : this.typeOf(node, nodeType, name);
    const numberAt = (relation: number, end: 'rowType' | 'columnType'): number | undefined =>
      shapeOf(graph, relation).family[end] === type ? this.numbers[type].get(node ?? '') : undefined;
    const touching = (some: number[]): number[] =>
      some.filter(
        (r) => node === undefined || (numberAt(r, 'rowType') ?? numberAt(r, 'columnType')) !== undefined,
      );
    const wanted = touching(name === undefined ? headlineRelations(this.model) : this.relationsNamed(name));
    const relations = wanted.length > 0 || name !== undefined ? wanted : touching(this.scored);
    if (relations.length === 0) throw this.unknownNode([node ?? ''], name);
    const pairs = sum(
      relations.map((r) => shapeOf(graph, r)).map(({ rowCount, columnCount }) => rowCount * columnCount),
    );
    if (node === undefined && pairs > MOST_PAIRS)
      throw new UserError(
        `That would score ${pairs.toExponential(1)} pairs, past the limit of ${MOST_PAIRS.toExponential(0)}. Name a node with --node.`,
      );

    let best: (Link & { logit: number })[] = [];
    let least = -Infinity;
    const prune = (): void => {
      best = best.sort((a, b) => b.logit - a.logit).slice(0, count);
      least = best.at(count - 1)?.logit ?? -Infinity;
    };
    for (const relation of relations) {
      const index = new RelationIndex(graph, relation, SPLITS);
      const only = (end: 'rowType' | 'columnType'): Int32Array =>
        Int32Array.from([numberAt(relation, end) ?? []].flat());
      const sides = {
        rows: node === undefined ? index.rows.degrees.map((_, row) => row) : only('rowType'),
        columns: node === undefined || index.isUndirected ? new Int32Array() : only('columnType'),
      };
      for (const side of ['rows', 'columns'] as const) {
        let at = 0;
        for await (const logits of logitRows(this.model, this.embeddings, relation, sides[side], side)) {
          const given = sides[side][at++];
          for (
            let other = node === undefined && index.isUndirected ? given : 0;
            other < logits.length;
            other++
          ) {
            if (!(logits[other] > least)) continue;
            const [row, column] = side === 'rows' ? [given, other] : [other, given];
            if (
              index.isFree(row, column) &&
              best.push({ relation, row, column, logit: logits[other] }) >= 2 * count
            )
              prune();
          }
        }
      }
    }
    prune();
    return (await this.describe(best)).sort((a, b) => b.score - a.score);
  }

  dispose(): void {
    tf.dispose([...this.embeddings.values()]);
  }

  /** Among the types that the named relation joins, or that any scored one does. */
  private typeOf(id: string, named?: string, relation?: string): number | undefined {
    const { graph } = this.model;
    const joined = (relation === undefined ? this.scored : this.relationsNamed(relation))
      .map((r) => shapeOf(graph, r).family)
      .flatMap(({ rowType, columnType }) => [rowType, columnType]);
    const types = [...new Set(joined)].filter((type) => this.numbers[type].has(id));
    const names = types.map((type) => graph.types[type].name);
    if (named === undefined ? types.length <= 1 : names.includes(named) || types.length === 0)
      return types.at(Math.max(0, names.indexOf(named ?? '')));
    throw new UserError(
      `"${id}" is the id of a node of the type ${names.join(' or ')}. Name its type with --node-type.`,
    );
  }

  /** A name is looked for among the relations, then their labels in any case, then the families. */
  private relationsNamed(name: string, origin?: string): number[] {
    const cached = this.byName.get(name);
    if (cached) return cached;
    const { relations, families } = this.model.graph;
    name = name.normalize();
    const tests = [
      (r: number) => relations[r].name === name,
      (r: number) => relations[r].label?.toLowerCase() === name.toLowerCase(),
      (r: number) => families[relations[r].family].name === name,
    ];
    const found = tests.map((test) => this.scored.filter(test)).find((some) => some.length > 0);
    if (found) return this.byName.set(name, found).get(name) as number[];
    const wordsOf = (r: number): string => [relations[r].name, relations[r].label ?? []].flat().join(' ');
    const alike = this.scored.filter((r) => wordsOf(r).toLowerCase().includes(name.toLowerCase()));
    const examples = (alike.length > 0 ? alike : headlineRelations(this.model)).slice(0, 5).map(wordsOf);
    throw refusal(
      origin,
      `"${name}" is not a relation that this network scores. Some that it does: ${examples.join('; ')}.`,
    );
  }

  private linksOf({ source, target, relation: name, origin }: PairQuery): Link[] {
    const links = (name === undefined ? this.scored : this.relationsNamed(name, origin)).flatMap(
      (relation) => {
        const { rowType, columnType, symmetric } = shapeOf(this.model.graph, relation).family;
        const [rows, columns] = [this.numbers[rowType], this.numbers[columnType]];
        const isTurned = symmetric && !(rows.has(source) && columns.has(target));
        const [row, column] = isTurned
          ? [rows.get(target), columns.get(source)]
          : [rows.get(source), columns.get(target)];
        return row === undefined || column === undefined ? [] : { relation, row, column };
      },
    );
    if (links.length === 0) throw this.unknownNode([source, target], name, origin);
    return links;
  }

  private unknownNode(ids: readonly string[], relation?: string, origin?: string): UserError {
    const unknown = ids.find((id) => !this.numbers.some((type) => type.has(id)));
    const examples = this.model.graph.types.map(({ name, ids }) => `${ids[0]} (${name})`).join(', ');
    return refusal(
      origin,
      unknown === undefined
        ? `${relation ?? 'a relation that this network scores'} cannot join nodes of the type of ${ids.join(' and ')}. Check the ids and their order.`
        : `the graph has no node "${unknown}". Ids are compared as text, and look like ${examples}.`,
    );
  }

  private splitOf({ relation, row, column }: Link): Split | undefined {
    const { graph } = this.model;
    const { rowType, columnType, symmetric } = shapeOf(graph, relation).family;
    const [low, high] = symmetric && rowType === columnType && row > column ? [column, row] : [row, column];
    return SPLITS.find((split) => {
      const { rows, columns } = graph.edges[split][relation];
      const at = bisect(rows.length, (i) => rows[i] < low || (rows[i] === low && columns[i] < high));
      return rows[at] === low && columns[at] === high;
    });
  }

  private async describe(given: readonly Link[]): Promise<ScoredLink[]> {
    if (given.length === 0) return [];
    const { graph } = this.model;
    const order = [...given.keys()].sort((a, b) => given[a].relation - given[b].relation);
    const links = emptyLinks(given.length);
    for (const [at, i] of order.entries())
      ({ relation: links.relations[at], row: links.rows[at], column: links.columns[at] } = given[i]);
    const scores = new Float32Array(given.length);
    const logits = await valuesOf(() => this.model.logits(this.embeddings, links));
    logits.forEach((logit, at) => (scores[order[at]] = logit));
    const curves = (this.curves ??= await calibrator(this.model, usualShare(this.model))(this.embeddings));
    return given.map((link, i) => {
      const { name, label, family } = graph.relations[link.relation];
      const { rowType, columnType } = shapeOf(graph, link.relation).family;
      const [source, target] = [graph.types[rowType].ids[link.row], graph.types[columnType].ids[link.column]];
      const score = scores[i];
      return {
        source,
        relation: name,
        target,
        label,
        score,
        probability: 1 / (1 + Math.exp(-curves[family](score))),
        known: this.splitOf(link),
      };
    });
  }
}
