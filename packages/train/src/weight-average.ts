// A moving average of the weights, which takes their place whenever no step is being taken. So validation, a
// checkpoint's weights and the model after training are the average, and the weights that training goes on from are
// saved with the optimiser's state.
import { eachStep, sgdUpdate, swap } from '@millrace/tensor/internal';
import type * as tf from '@tensorflow/tfjs';

/** The state's name in a checkpoint, where it holds the weights as the last step left them. */
export const UNAVERAGED = 'unaveraged';

export interface Averaged {
  readonly weights: tf.Variable;
  /** The average during steps, and otherwise the weights that it stands in for. */
  readonly other: tf.Variable;
  /** Of this parameter, so far. */
  readonly updates: () => number;
}

/** Descent on (average - weights)² / 2, at a rate of `gain`, moves the average that share of the way. */
const TOWARDS = {
  gradientScale: -1,
  coupledDecay: 1,
  gradientLimit: Infinity,
  momentum: 0,
  gain: 1,
  nesterov: false,
};

export class WeightAverage {
  private isInPlace = true;

  /** The average reaches back over about `share` of the steps so far, so it suits a run of any length. */
  constructor(
    private readonly parameters: ReadonlyMap<string, Averaged>,
    private readonly share: number,
  ) {}

  /** Takes in those weights that have just been updated. */
  update(updated: ReadonlyMap<string, unknown>): void {
    sgdUpdate(
      [...this.parameters]
        .filter(([name]) => updated.has(name))
        .map(([, { weights, other, updates }]) =>
          eachStep({ weights: other, gradient: weights, state: [] }, () => ({
            rule: { ...TOWARDS, rate: 1 / (1 + this.share * (updates() - 1)) },
          })),
        ),
    );
  }

  /** Puts the average in the model's place, or takes it out. A parameter that was never updated has none. */
  place(isInPlace: boolean): void {
    if (isInPlace === this.isInPlace) return;
    this.isInPlace = isInPlace;
    for (const { weights, other, updates } of this.parameters.values())
      if (updates() > 0) swap(weights, other);
  }
}
