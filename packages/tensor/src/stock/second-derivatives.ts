// tfjs records the copy of a result that a gradient keeps before it records the result itself. A gradient of a
// gradient then takes that copy for a constant, and is silently wrong through `exp`, `tanh`, `sigmoid` and `softmax`.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';

/** Whether a gradient of a gradient is being taken. */
export const isNested = (): boolean => tf.engine().state.gradientDepth > 1;

interface Recorder {
  addTapeNode: (
    name: string,
    inputs: object,
    outputs: tf.Tensor[],
    gradient: unknown,
    saved: tf.Tensor[],
    attributes: unknown,
  ) => void;
}

/** Puts each such copy after its result on the tape, on our backends. */
export function recordCopiesInOrder(): void {
  const engine = tf.engine() as unknown as Recorder;
  const record = engine.addTapeNode.bind(engine);
  engine.addTapeNode = (name, inputs, outputs, gradient, saved, attributes) => {
    record(name, inputs, outputs, gradient, saved, attributes);
    if (saved.length === 0 || !isNested() || !currentBackend().kernels) return;
    const tape = tf.engine().state.activeTape;
    for (const copy of saved) {
      const at = tape.findLastIndex((node) => node.outputs[0] === copy);
      if (at >= 0 && outputs.includes(tape[at].inputs.x)) tape.push(...tape.splice(at, 1));
    }
  };
}
