// A recurrent layer on primitives: at each step a product and one pass over the units, and the same back, with no
// call of the engine between. The weight's gradient is one product over all steps.
import type * as tf from '@tensorflow/tfjs';
import { withScratch } from '../backends/backend.js';
import { type Buffers, kernelsFor } from '../backends/kernel.js';
import { type Cell, Recurrent, type RecurrentInputs, type Unit } from '../ops/recurrent.js';
import { gradientsOf } from '../primitives/derivative.js';
import { Expression } from '../primitives/expression.js';
import type { Machine, Matrix, View } from '../primitives/primitives.js';
import { compile, type Program } from '../primitives/program.js';
import { copy, evaluate, viewOf } from '../primitives/views.js';

/** A function of a unit's gates, its states, its factor of dropout and its mask, in that order. */
interface Compiled {
  readonly forward: Program;
  /** The gates and states that it depends on, by their places among its inputs. */
  readonly reaches: readonly number[];
  /** Also takes its results' gradients, and those of `reaches` so far, to which it adds. */
  readonly backward: Program;
}

function compiled(
  gates: number,
  states: number,
  compute: (unit: Unit, mask: Expression) => Expression[],
): Compiled {
  const [varying, arity] = [gates + states, gates + states + 2];
  const resultsOf = (inputs: Expression[]): Expression[] =>
    compute(
      { gates: inputs.slice(0, gates), states: inputs.slice(gates, varying), kept: inputs[varying] },
      inputs[varying + 1],
    );
  const gradientsFor = (inputs: Expression[]): (Expression | undefined)[] =>
    gradientsOf(resultsOf(inputs), inputs.slice(arity), inputs.slice(0, varying));
  const forward = compile((...inputs) => resultsOf(inputs), arity);
  const seeded = arity + forward.results.length;
  const trial = gradientsFor(Array.from({ length: seeded }, () => new Expression()));
  const reaches = trial.flatMap((gradient, place) => (gradient ? [place] : []));
  const backward = compile((...inputs) => {
    const gradients = gradientsFor(inputs);
    return reaches.map((place, i) => inputs[seeded + i].add(gradients[place] ?? 0));
  }, seeded + reaches.length);
  return { forward, reaches, backward };
}

interface Plan {
  readonly gates: number;
  readonly stages: readonly (Compiled & { firstGate: number; gates: number })[];
  readonly next: Compiled;
}

const plans = new WeakMap<Cell, Plan>();

function planOf(cell: Cell): Plan {
  let plan = plans.get(cell);
  if (plan) return plan;
  const gates = cell.stages.reduce((all, stage) => all + stage.gates, 0);
  let end = 0;
  const stages = cell.stages.map((stage) => ({
    ...compiled(gates, cell.states, (unit) => [stage.operand(unit)]),
    firstGate: (end += stage.gates) - stage.gates,
    gates: stage.gates,
  }));
  const next = compiled(gates, cell.states, (unit, mask) =>
    cell.next(unit).map((state, i) => mask.select(state, unit.states[i])),
  );
  plans.set(cell, (plan = { gates, stages, next }));
  return plan;
}

/** Where one step's values lie. Every view is [B, H]. */
class Layout {
  readonly plan: Plan;
  readonly steps: number;
  readonly shape: number[];

  constructor(
    private readonly tensors: Buffers<RecurrentInputs>,
    cell: Cell,
  ) {
    this.plan = planOf(cell);
    [this.steps, this.shape] = [tensors.sums.shape[0], tensors.initial[0].shape];
  }

  /** Block `index` of a tensor made of [B, H] blocks. */
  block(tensor: tf.TensorInfo, index: number): View {
    const [B, H] = this.shape;
    return { tensor, offset: index * B * H, strides: [H, 1] };
  }

  /** Of [S, T + 1, B, H] */
  states(tensor: tf.TensorInfo, step: number): View[] {
    return this.tensors.initial.map((_, state) => this.block(tensor, state * (this.steps + 1) + step));
  }

  /** A step's gates in [T, B, G * H], and its states. */
  varying(gates: tf.TensorInfo, states: tf.TensorInfo, step: number): View[] {
    const [[B, H], G] = [this.shape, this.plan.gates];
    const own = Array.from({ length: G }, (_, gate) => ({
      tensor: gates,
      offset: (step * B * G + gate) * H,
      strides: [G * H, 1],
    }));
    return [...own, ...this.states(states, step)];
  }

  /** The inputs of a compiled function. */
  unit(gates: tf.TensorInfo, states: tf.TensorInfo, step: number): (View | number)[] {
    const { kept, mask } = this.tensors;
    const ownMask = mask ? { tensor: mask, offset: step * this.shape[0], strides: [1, 0] } : 1;
    return [...this.varying(gates, states, step), kept ? viewOf(kept) : 1, ownMask];
  }

  /** A stage's columns of a tensor [, G * H], from some row on. */
  columns(tensor: tf.TensorInfo, { firstGate }: Plan['stages'][number], row = 0): Matrix {
    const [H, stride] = [this.shape[1], this.plan.gates * this.shape[1]];
    return { tensor, offset: row * stride + firstGate * H, stride };
  }
}

export const recurrentKernel = kernelsFor<Machine>()(Recurrent, {
  forward(machine, tensors, cell, { keep }) {
    const [at, { sums, weight, initial, output }] = [new Layout(tensors, cell), tensors];
    const { steps: T, shape, plan } = at;
    const [B, H] = shape;
    const [gates, operands] = [keep(sums.shape), keep([plan.stages.length, T, B, H])];
    copy(machine, sums.shape, viewOf(sums), viewOf(gates));
    at.states(output, 0).forEach((view, i) => copy(machine, shape, viewOf(initial[i]), view));
    for (let step = 0; step < T; step++) {
      const unit = at.unit(gates, output, step);
      for (const [i, stage] of plan.stages.entries()) {
        const operand = at.block(operands, i * T + step);
        evaluate(machine, stage.forward, shape, unit, [operand]);
        const [a, b, c] = [
          { ...operand, stride: H },
          at.columns(weight, stage),
          at.columns(gates, stage, step * B),
        ];
        machine.primitives.multiply({ sizes: [B, stage.gates * H, H], a, b, c, accumulates: true });
      }
      evaluate(machine, plan.next.forward, shape, unit, at.states(output, step + 1));
    }
  },

  backward(machine, tensors, cell, { kept: [gates, operands], outputGradient, gradients }) {
    const [at, { weight, output }] = [new Layout(tensors, cell), tensors];
    const { steps: T, shape, plan } = at;
    const [B, H] = shape;
    for (const zeros of [gradients.sums, gradients.kept, gradients.mask])
      if (zeros) copy(machine, zeros.shape, 0, viewOf(zeros));
    withScratch(machine, [output.shape, shape], (forStates, forOperand) => {
      copy(machine, output.shape, viewOf(outputGradient), viewOf(forStates));
      for (let step = T - 1; step >= 0; step--) {
        const [unit, sofar] = [at.unit(gates, output, step), at.varying(gradients.sums, forStates, step)];
        function passBack({ backward, reaches }: Compiled, seeds: View[]): void {
          const reached = reaches.map((place) => sofar[place]);
          evaluate(machine, backward, shape, [...unit, ...seeds, ...reached], reached);
        }
        passBack(plan.next, at.states(forStates, step + 1));
        for (const stage of plan.stages.toReversed()) {
          const [a, b] = [
            at.columns(gradients.sums, stage, step * B),
            { ...at.columns(weight, stage), transposed: true },
          ];
          machine.primitives.multiply({
            sizes: [B, H, stage.gates * H],
            a,
            b,
            c: { tensor: forOperand, stride: H },
          });
          passBack(stage, [viewOf(forOperand)]);
        }
      }
      at.states(forStates, 0).forEach((view, i) => copy(machine, shape, view, viewOf(gradients.initial[i])));
    });
    for (const [i, stage] of plan.stages.entries()) {
      const a = { ...at.block(operands, i * T), stride: H, transposed: true };
      const [b, c] = [at.columns(gradients.sums, stage), at.columns(gradients.weight, stage)];
      machine.primitives.multiply({ sizes: [H, stage.gates * H, T * B], a, b, c });
    }
  },
});
