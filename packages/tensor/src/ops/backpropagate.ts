// The backward pass over tfjs's tape. tfjs's own keeps every activation and every gradient until it ends. This one
// releases each after its last use, and adds gradients in the same order.
import * as tf from '@tensorflow/tfjs';
import { aliasOf, held, isTapeOn, offTape, record, type TapeNode, taped } from './tape.js';

/** The nodes that depend on `inputs`, each with only those of its inputs that do. */
function dependingOn(tape: readonly TapeNode[], inputs: readonly tf.Tensor[]): TapeNode[] {
  const depending = new Set(inputs.map(({ id }) => id));
  const nodes: TapeNode[] = [];
  for (const node of tape) {
    let own: tf.NamedTensorMap | undefined;
    for (const name in node.inputs) {
      if (depending.has(node.inputs[name].id)) (own ??= {})[name] = node.inputs[name];
    }
    if (!own) {
      tf.dispose(node.saved);
      continue;
    }
    for (const { id } of node.outputs) depending.add(id);
    nodes.push({ ...node, inputs: own });
  }
  return nodes;
}

/** Adds the gradients of a node's inputs to `sums`, which owns its tensors and has them by id. */
function passBack(
  node: TapeNode,
  outputGradients: (tf.Tensor | undefined)[],
  sums: Map<number, tf.Tensor>,
): void {
  if (!node.gradient) throw new Error(`${node.kernelName} has no gradient.`);
  const gradients = node.gradient(outputGradients as tf.Tensor[]);
  for (const name in node.inputs) {
    if (!(name in gradients)) throw new Error(`${node.kernelName} has no gradient for its input ${name}.`);
    const [{ id, shape }, gradient] = [node.inputs[name], gradients[name]()];
    if (gradient.dtype !== 'float32' || !tf.util.arraysEqual(gradient.shape, shape)) {
      throw new Error(
        `The gradient of ${node.kernelName}'s ${name} must be float32 [${shape.join(', ')}], not ${gradient.dtype} [${gradient.shape.join(', ')}].`,
      );
    }
    const earlier = sums.get(id);
    sums.set(id, earlier ? tf.keep(earlier.add(gradient)) : held(gradient));
    earlier?.dispose();
  }
}

/**
 * The gradients of what `forward` gives, for each of `inputs` that it depends on. `outputGradient` is 1 unless given.
 * They have no gradients of their own. The caller disposes of them.
 */
export function backpropagate(
  forward: () => tf.Tensor,
  inputs: readonly tf.Tensor[],
  outputGradient?: tf.Tensor,
): (tf.Tensor | undefined)[] {
  const tape: TapeNode[] = [];
  const sums = new Map<number, tf.Tensor>();
  try {
    return offTape(() => {
      tf.tidy(() => {
        const output = taped(tape, forward);
        sums.set(output.id, held(outputGradient ?? tf.ones(output.shape)));
      });
      for (const node of dependingOn(tape, inputs).reverse()) {
        const outputGradients = node.outputs.map(({ id }) => sums.get(id));
        if (outputGradients.some(Boolean)) tf.tidy(() => passBack(node, outputGradients, sums));
        for (const { id } of node.outputs) sums.delete(id);
        for (const used of [...outputGradients, ...(node.saved ?? [])]) used?.dispose();
      }
      return inputs.map(({ id }) => sums.get(id)).map((sum) => sum && aliasOf(sum));
    });
  } finally {
    for (const sum of sums.values()) sum.dispose();
    for (const { saved } of tape) tf.dispose(saved);
  }
}

/**
 * `block(input)`, of which the backward pass keeps only the input, and runs the block again. The gradients are the
 * same to the last bit. So the block must repeat: draw its dropout's seeds beforehand. `parameters` are all the other
 * tensors in it that need a gradient.
 */
export function recomputed<T extends tf.Tensor>(
  block: (input: T) => T,
  input: T,
  parameters: readonly tf.Tensor[],
): T {
  if (!isTapeOn()) return tf.tidy(() => block(input));
  const output = offTape(() => tf.tidy(() => block(input).clone()));
  const kept = held(input) as T;
  const inputs: tf.NamedTensorMap = { input, ...Object.fromEntries(parameters.entries()) };
  record(
    { name: 'A recomputed block', inputs, outputs: [output], holding: [kept] },
    ([outputGradient], needs) => {
      const names = Object.keys(inputs).filter(needs);
      const wanted = names.map((name) => (name === 'input' ? kept : inputs[name]));
      const gradients = backpropagate(() => block(kept), wanted, outputGradient);
      return Object.fromEntries(names.map((name, i) => [name, gradients[i] ?? tf.zeros(wanted[i].shape)]));
    },
  );
  return output;
}
