// A table's encoding and its ensemble as parts of an ONNX graph.
import { layoutOf, type TableEncoding, type TableInput } from '@millrace/core/internal';
import type { OnnxGraph } from '../formats/onnx.js';
import type { Ensemble } from './ensemble/ensemble.js';
import type { Forest } from './ensemble/forest.js';

const vector = (graph: OnnxGraph, name: string, values: Float32Array): string =>
  graph.weight(name, { shape: [values.length], values });

/** From [batch, fields] to the encoded rows. */
export function encodeFields(graph: OnnxGraph, fields: string, { columns }: TableEncoding): string {
  const { inputs } = layoutOf(columns);
  const each = (name: string, valueOf: (input: TableInput) => number): string =>
    vector(graph, `encoding.${name}`, Float32Array.from(inputs, valueOf));
  const isKind = (kind: TableInput['kind']): string =>
    graph.node('Cast', [each(`is_${kind}`, (input) => Number(input.kind === kind))], { to: 9 });
  const gathered = (places: number[]): string =>
    graph.node('Gather', [fields, graph.integers(places)], { axis: 1 });
  const where = (...operands: string[]): string => graph.node('Where', operands);
  const zero = graph.scalar(0);

  let raw = gathered(inputs.map(({ field }) => field));
  const earlier = inputs.map((input) => (input.kind === 'scaled' ? input.minus : undefined));
  if (earlier.some((field) => field !== undefined)) {
    const subtracts = each('subtracts', (input) =>
      Number(input.kind === 'scaled' && input.minus !== undefined),
    );
    const others = gathered(earlier.map((field) => field ?? 0));
    raw = graph.node('Sub', [raw, where(graph.node('Cast', [subtracts], { to: 9 }), others, zero)]);
  }
  const mean = each('mean', (input) => (input.kind === 'scaled' ? input.mean : 0));
  const deviation = each('deviation', (input) => (input.kind === 'scaled' ? input.deviation : 1));
  const category = each('category', (input) => (input.kind === 'equals' ? input.value : NaN));
  let present = where(
    isKind('scaled'),
    graph.node('Div', [graph.node('Sub', [raw, mean]), deviation]),
    where(graph.node('Equal', [raw, category]), graph.scalar(1), zero),
  );
  if (inputs.some(({ kind }) => kind === 'sine')) {
    const speed = each('speed', (input) => (input.kind === 'sine' ? (2 * Math.PI) / input.period : 0));
    const phase = each('phase', (input) => (input.kind === 'sine' ? input.phase : 0));
    const angle = graph.node('Add', [graph.node('Mul', [raw, speed]), phase]);
    present = where(isKind('sine'), graph.node('Sin', [angle]), present);
  }
  return where(
    graph.node('IsNaN', [raw]),
    each('missing', ({ kind }) => Number(kind === 'missing')),
    present,
  );
}

/** As `Ensemble.encode`. */
export function encodeRamps(graph: OnnxGraph, inputs: string, ensemble: Ensemble): string {
  const [centres, reaches, gains] = ['centres', 'reaches', 'gains'].map((name, i) =>
    vector(graph, `ramps.${name}`, ensemble.rampPart(i + 1)),
  );
  const sources = graph.node('Gather', [inputs, graph.integers([...ensemble.rampPart(0)])], { axis: 1 });
  const rising = graph.node('Div', [graph.node('Sub', [sources, centres]), reaches]);
  return graph.node('Mul', [graph.node('Clip', [rising, graph.scalar(-1), graph.scalar(1)]), gains]);
}

function treeLogits(graph: OnnxGraph, inputs: string, forest: Forest, classes: number): string {
  const nodes = [...forest.trees()].flatMap(({ output, nodes }, tree) =>
    nodes.map((node, id) => ({ ...node, output, tree, id })),
  );
  const leaves = nodes.filter(({ left }) => left === 0);
  return graph.node('ai.onnx.ml.TreeEnsembleRegressor', [inputs], {
    n_targets: classes,
    nodes_treeids: nodes.map(({ tree }) => tree),
    nodes_nodeids: nodes.map(({ id }) => id),
    nodes_featureids: nodes.map(({ input }) => input),
    nodes_modes: { strings: nodes.map(({ left }) => (left ? 'BRANCH_LEQ' : 'LEAF')) },
    nodes_values: { floats: nodes.map(({ value }) => value) },
    nodes_truenodeids: nodes.map(({ left }) => left),
    nodes_falsenodeids: nodes.map(({ left }) => left && left + 1),
    target_treeids: leaves.map(({ tree }) => tree),
    target_nodeids: leaves.map(({ id }) => id),
    target_ids: leaves.map(({ output }) => output),
    target_weights: { floats: leaves.map(({ value }) => value) },
  });
}

/** As `Ensemble.blended`. */
export async function blendTrees(
  graph: OnnxGraph,
  networkLogits: string,
  inputs: string,
  { fitted, blend, offsets }: Ensemble,
): Promise<string> {
  const weights = await blend.data();
  const parts = [networkLogits, treeLogits(graph, inputs, fitted.forest, offsets.size)];
  return graph.node(
    'Add',
    parts.map((logits, i) => graph.node('Mul', [logits, graph.scalar(weights[i])])),
  );
}
