// The cells of tf.layers, as expressions.
import type { Cell } from '../ops/recurrent.js';
import { apply } from '../primitives/expression.js';
import { type Activation, hardSigmoid, relu, relu6, sigmoid, tanh } from './activations.js';

/** By their class names in tf.layers. */
const ACTIVATIONS: Partial<Record<string, Activation>> = {
  linear: (x) => x,
  hardSigmoid,
  relu,
  relu6,
  sigmoid,
  tanh,
};

const stageOf = (gates: number): Cell['stages'][number] => ({
  gates,
  operand: ({ states: [h], kept }) => h.mul(kept),
});

const CELLS: Partial<Record<string, (activation: Activation, gate: Activation) => Cell>> = {
  SimpleRNNCell: (activation) => ({
    states: 1,
    stages: [stageOf(1)],
    next: ({ gates: [sum] }) => [activation(sum)],
  }),

  // The reset gate applies before the product, and the state that is carried on is the one after dropout.
  GRUCell: (activation, gate) => ({
    states: 1,
    stages: [
      stageOf(2),
      { gates: 1, operand: ({ gates: [, reset], states: [h], kept }) => gate(reset).mul(h.mul(kept)) },
    ],
    next({ gates: [update, , candidate], states: [h], kept }) {
      const z = gate(update);
      return [z.mul(h.mul(kept)).add(apply('sub', 1, z).mul(activation(candidate)))];
    },
  }),

  LSTMCell: (activation, gate) => ({
    states: 2,
    stages: [stageOf(4)],
    next({ gates: [input, forget, candidate, output], states: [, c] }) {
      const carried = gate(forget)
        .mul(c)
        .add(gate(input).mul(activation(candidate)));
      return [gate(output).mul(activation(carried)), carried];
    },
  }),
};

const known = new Map<string, Cell | undefined>();

/** `undefined` for a cell or an activation that is not one of these. */
export function cellNamed(name: string, activation: string, gate: string): Cell | undefined {
  const key = [name, activation, gate].join();
  const [main, gating] = [ACTIVATIONS[activation], ACTIVATIONS[gate]];
  if (!known.has(key)) known.set(key, main && gating && CELLS[name]?.(main, gating));
  return known.get(key);
}
