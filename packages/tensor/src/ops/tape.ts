// Writes nodes on tfjs's gradient tape directly. `customGrad` costs more than a small kernel, and does not tell a
// backward pass which gradients are needed. The engine's version is pinned.
import * as tf from '@tensorflow/tfjs';
import { flatten } from './named-tensors.js';

type Engine = ReturnType<typeof tf.engine>;
type Tensors = Record<string, tf.Tensor>;
export type TapeNode = Engine['state']['activeTape'][number];
type Backward = (outputGradients: tf.Tensor[], needs: (input: string) => boolean) => Tensors;

interface Node {
  readonly name: string;
  readonly inputs: Tensors;
  readonly outputs: tf.Tensor[];
  /** From `held`. They are released after the backward pass, or with the tape. */
  readonly holding: tf.Tensor[];
}

export const isTapeOn = (): boolean => tf.engine().isTapeOn();

function withTape<T>(activeTape: TapeNode[], gradientDepth: number, work: () => T): T {
  const { state } = tf.engine();
  const before = { activeTape: state.activeTape, gradientDepth: state.gradientDepth };
  Object.assign(state, { activeTape, gradientDepth });
  try {
    return work();
  } finally {
    Object.assign(state, before);
  }
}

/** Records `work` on `tape`, and on no other. */
export const taped = <T>(tape: TapeNode[], work: () => T): T => withTape(tape, 1, work);

export const offTape = <T>(work: () => T): T => withTape([], 0, work);

/** Another tensor on the same memory. It costs a fraction of a `clone`, and passes no gradient. */
export function aliasOf(tensor: tf.Tensor): tf.Tensor {
  const engine = tf.engine();
  engine.backend.incRef(tensor.dataId);
  return engine.makeTensorFromTensorInfo(tensor, engine.backend);
}

/** An alias that no `tidy` releases. */
export const held = (tensor: tf.Tensor): tf.Tensor => tf.engine().keep(aliasOf(tensor));

/** Call it only while the tape is on. With no `backward`, asking for a gradient through the node is an error. */
export function record({ name, inputs, outputs, holding }: Node, backward?: Backward): void {
  const engine = tf.engine();
  // The engine calls this on a copy of the node that has only the inputs whose gradients are needed.
  function gradient(
    this: Pick<Node, 'inputs'>,
    given: (tf.Tensor | null | undefined)[],
  ): Record<string, () => tf.Tensor> {
    const outputGradients = given.map((gradient, i) => gradient ?? tf.fill(outputs[i].shape, 0));
    const gradients = (backward as Backward)(outputGradients, (input) => input in this.inputs);
    const isNested = engine.isTapeOn();
    const needed: Record<string, () => tf.Tensor> = {};
    for (const input in gradients) {
      if (input in this.inputs) needed[input] = () => gradients[input];
      else gradients[input].dispose();
      // A gradient has none of its own, and must not pass for a constant.
      if (isNested) {
        const from = { ...inputs, ...flatten({ outputGradients }) };
        record({ name: `${name}'s gradient`, inputs: from, outputs: [gradients[input]], holding: [] });
      }
    }
    // Released now, their memory serves the gradients still to come.
    if (!isNested) for (const tensor of holding) tensor.dispose();
    return needed;
  }
  engine.state.activeTape.push({
    id: engine.state.nextTapeNodeId++,
    kernelName: name,
    inputs,
    outputs,
    saved: holding,
    gradient: backward && gradient,
  });
}

/** For portable forms: a function of one tensor, with a gradient that is quicker than the stock one. */
export function withGradient(
  input: tf.Tensor,
  forward: (input: tf.Tensor) => tf.Tensor,
  backward: (outputGradient: tf.Tensor) => tf.Tensor,
): tf.Tensor {
  return tf.customGrad(() => ({ value: forward(input), gradFunc: backward }))(input);
}
