// Each end of an edge has to be picked out of many candidates, given the other end and the relation. The candidates
// are shared by a batch, so their scores are one dense product. E edges, C candidates, D width.
import type { Candidates, Links } from '@millrace/core';
import { bisect } from '@millrace/core/internal';
import { crossEntropy, linear, lookup } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { type Decoder, queriesOf, type Side } from './decoders.js';

/** One family's edges in a batch. Their ends are places in the states. */
export interface Contest {
  /** [C, D] each */
  readonly states: Readonly<Record<Side, tf.Tensor>>;
  readonly edges: Links;
  /** Without them, every node is a candidate. */
  readonly candidates?: Readonly<Record<Side, Candidates>>;
}

/** -1 if it is not among them. */
function placeOf(node: number, nodes: Int32Array): number {
  const place = bisect(nodes.length, (i) => nodes[i] < node);
  return nodes[place] === node ? place : -1;
}

/** Keeps only the candidates' states, so that a large table is read once and gets one gradient. */
export function amongCandidates(contest: Contest): Contest {
  const { states, edges, candidates } = contest;
  if (!candidates) return contest;
  const [rowNodes, columnNodes] = [candidates.rows.nodes, candidates.columns.nodes];
  const [rows, columns] =
    states.rows === states.columns
      ? tf.split(lookup(states.rows, new Int32Array([...rowNodes, ...columnNodes])), [
          rowNodes.length,
          columnNodes.length,
        ])
      : [lookup(states.rows, rowNodes), lookup(states.columns, columnNodes)];
  const placesOf = (ends: Int32Array, nodes: Int32Array): Int32Array =>
    ends.map((node) => placeOf(node, nodes));
  return {
    states: { rows, columns },
    edges: {
      relations: edges.relations,
      rows: placesOf(edges.rows, rowNodes),
      columns: placesOf(edges.columns, columnNodes),
    },
    candidates,
  };
}

/** The mean over both ends of the edges. `loops` are the family's relations' logits for a node with itself. */
export function softmaxLoss(
  { states, edges, candidates }: Contest,
  decoder: Decoder,
  loops: Float32Array,
): tf.Tensor {
  function lossOf(given: Side, sought: Side): tf.Tensor {
    const queries = queriesOf(lookup(states[given], edges[given]), edges.relations, decoder, given);
    const [count] = states[sought].shape;
    const bias = candidates && tf.tensor1d(candidates[sought].corrections);
    const shifts = new Float32Array(edges.relations.length * count);
    edges[given].forEach((place, edge) => {
      const own = candidates ? placeOf(candidates[given].nodes[place], candidates[sought].nodes) : place;
      const loop = loops[edges.relations[edge]];
      if (loop !== 0 && own >= 0) shifts[edge * count + own] = loop;
    });
    const logits = linear(queries, states[sought], { bias });
    return crossEntropy(logits.add(tf.tensor(shifts, logits.shape)), edges[sought]);
  }
  return lossOf('rows', 'columns').add(lossOf('columns', 'rows')).div(2);
}
