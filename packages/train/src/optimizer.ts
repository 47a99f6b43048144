// SGD, Adam, AdamW and Muon by PyTorch's rules and with its option names. Muon is for hidden weight matrices, and
// leaves the other parameters to AdamW. State is kept by parameter name.
import { UserError } from '@millrace/core';
import type { OptimizerState } from '@millrace/models';
import { valuesOf } from '@millrace/models/internal';
import { ownVariable } from '@millrace/tensor';
import {
  type AdamRule,
  adamUpdate,
  eachStep,
  type MatrixShape,
  muonDirections,
  type MuonParameter,
  overwrite,
  type ParameterUpdate,
  type SgdRule,
  sgdUpdate,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { hiddenWeightsOf, matrixOf, type Network } from './hidden-matrices.js';
import { type Averaged, UNAVERAGED, WeightAverage } from './weight-average.js';

const MOMENTUM = 'momentum_buffer';

const nonNegative = z.number().min(0);
const beta = nonNegative.lt(1);

const fields = z.strictObject({
  name: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['sgd', 'adam', 'adamw', 'muon']))
    .default('adamw'),
  lr: nonNegative.default(1e-3),
  /** 0.01 for AdamW, 0.1 for Muon and 0 for the others, unless given. */
  weight_decay: nonNegative.optional(),
  /** `matrices` spares biases and gains. */
  decay: z.enum(['all', 'matrices']).default('all'),
  /** The first group whose pattern matches a parameter's name applies to it. */
  groups: z
    .array(
      z.strictObject({
        match: z.string(),
        weight_decay: nonNegative.optional(),
        lr_scale: nonNegative.default(1),
        /** In a run with Muon, whether it or AdamW updates these, in place of the model's choice. */
        muon: z.boolean().optional(),
      }),
    )
    .default([]),
  maximize: z.boolean().default(false),
  betas: z.tuple([beta, beta]).default([0.9, 0.999]),
  eps: z.number().positive().default(1e-8),
  amsgrad: z.boolean().default(false),
  momentum: nonNegative,
  dampening: nonNegative.default(0),
  nesterov: z.boolean(),
  ns_coefficients: z.tuple([z.number(), z.number(), z.number()]).optional(),
  ns_steps: z.int().min(1).max(99).optional(),
  adjust_lr_fn: z.enum(['original', 'match_rms_adamw']).optional(),
  /** The share of the steps so far over which the weights are averaged. */
  average: z.number().positive().max(1).optional(),
});
export type OptimizerSettings = z.output<typeof fields>;

/** PyTorch's, but for `adjust_lr_fn`: this one lets Muon and AdamW share a rate. */
const MUON_DEFAULTS = {
  ns_coefficients: [3.4445, -4.775, 2.0315],
  ns_steps: 5,
  adjust_lr_fn: 'match_rms_adamw',
} satisfies Partial<OptimizerSettings>;
const MUON_MOMENTUM = 0.95;

export const optimizerSchema = fields
  .partial({ momentum: true, nesterov: true })
  .transform((given): z.input<typeof fields> => {
    const isMuon = given.name === 'muon';
    const { momentum = isMuon ? MUON_MOMENTUM : 0, nesterov = isMuon } = given;
    return { ...given, momentum, nesterov };
  })
  .pipe(fields)
  .superRefine((settings, context) => {
    const { name, nesterov, momentum, dampening } = settings;
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [key], message });
    if (name === 'muon') {
      if (momentum >= 1) refuse('momentum', "Muon's must be below 1");
      if (dampening > 0) refuse('dampening', 'it applies to sgd only');
      return;
    }
    if (nesterov && (momentum === 0 || dampening > 0))
      refuse('nesterov', 'it needs a momentum above 0 and no dampening');
    if (name !== 'sgd' && momentum > 0)
      refuse('momentum', 'it applies to sgd and muon only; Adam has optimizer.betas');
    for (const key of Object.keys(MUON_DEFAULTS) as (keyof typeof MUON_DEFAULTS)[])
      if (settings[key] !== undefined) refuse(key, 'it applies to muon only');
  });

const USUAL_DECAY = { sgd: 0, adam: 0, adamw: 0.01, muon: 0.1 };

export function weightDecayOf({ name, weight_decay }: OptimizerSettings): number {
  return weight_decay ?? USUAL_DECAY[name];
}

/** The tensors kept beside a parameter, under PyTorch's names where it has them. */
export function stateNames(
  { name, amsgrad, momentum, average }: OptimizerSettings,
  usesMuon = false,
): string[] {
  const averaged = average ? [UNAVERAGED] : [];
  if (name === 'sgd' || usesMuon) return [...(usesMuon || momentum > 0 ? [MOMENTUM] : []), ...averaged];
  return ['exp_avg', 'exp_avg_sq', ...(amsgrad ? ['max_exp_avg_sq'] : []), ...averaged];
}

/** `*` stands for any text. */
function matches(pattern: string, name: string): boolean {
  return new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`).test(name);
}

const groupOf = ({ groups }: OptimizerSettings, name: string): (typeof groups)[number] | undefined =>
  groups.find(({ match }) => matches(match, name));

/** The names of the tensors kept beside each parameter. */
export function stateLayout(network: Network, settings: OptimizerSettings): Map<string, string[]> {
  const hidden = new Set(settings.name === 'muon' ? hiddenWeightsOf(network) : []);
  const unknown = [...hidden].find((name) => !network.parameters.has(name));
  if (unknown !== undefined)
    throw new UserError(`The model's hiddenWeights has ${unknown}, which is none of its parameters.`);
  // A group's pattern may well take in a layer's bias too.
  const usesMuon = (name: string, rank: number): boolean =>
    settings.name === 'muon' && rank >= 2 && (groupOf(settings, name)?.muon ?? hidden.has(name));
  return new Map(
    [...network.parameters].map(([name, { rank }]) => [name, stateNames(settings, usesMuon(name, rank))]),
  );
}

function directionScaleOf([rows, columns]: MatrixShape, settings: OptimizerSettings): number {
  return (settings.adjust_lr_fn ?? MUON_DEFAULTS.adjust_lr_fn) === 'original'
    ? Math.sqrt(Math.max(1, rows / columns))
    : 0.2 * Math.sqrt(Math.max(rows, columns));
}

interface Slot {
  readonly weights: tf.Variable;
  readonly kinds: readonly string[];
  readonly state: tf.Variable[];
  /** Only if Muon updates it. */
  readonly matrix?: MatrixShape;
  readonly decay: number;
  readonly rateScale: number;
  updates: number;
}

type MuonStep = MuonParameter & { readonly slot: Slot };

const PLAIN_DESCENT = { gradientLimit: Infinity, momentum: 0, gain: 1, nesterov: false };

export class Optimizer {
  readonly state = new Map<string, tf.Variable>();
  private readonly slots = new Map<string, Slot>();
  private readonly average: WeightAverage | undefined;

  constructor(
    network: Network,
    private readonly settings: OptimizerSettings,
  ) {
    const names = [...network.parameters.keys()];
    const unused = settings.groups.find(({ match }) => !names.some((name) => matches(match, name)));
    if (unused) {
      throw new UserError(
        `optimizer.groups: "${unused.match}" matches none of the parameters ${names.slice(0, 20).join(', ')}.`,
      );
    }
    const averaged = new Map<string, Averaged>();
    for (const [name, kinds] of stateLayout(network, settings)) {
      const [weights, group] = [network.parameters.get(name) as tf.Variable, groupOf(settings, name)];
      const matrix = settings.name === 'muon' && kinds.includes(MOMENTUM) ? matrixOf(weights) : undefined;
      const isSpared = settings.decay === 'matrices' && weights.rank < 2;
      const state = kinds.map((kind) => {
        const variable = ownVariable(new Float32Array(weights.size), weights.shape);
        this.state.set(`${name}.${kind}`, variable);
        return variable;
      });
      const decay = group?.weight_decay ?? (isSpared ? 0 : weightDecayOf(settings));
      const other = settings.average ? state.pop() : undefined;
      const slot = { weights, kinds, state, matrix, decay, rateScale: group?.lr_scale ?? 1, updates: 0 };
      this.slots.set(name, slot);
      if (other) averaged.set(name, { weights, other, updates: () => slot.updates });
    }
    if (settings.average) this.average = new WeightAverage(averaged, settings.average);
  }

  /**
   * Gradients are multiplied by `scale`, then clamped to `limit`. A parameter without one is left alone. A replay
   * repeats only what is inside `eachStep`, so rates are worked out and updates counted there.
   */
  update(
    gradients: ReadonlyMap<string, tf.Tensor>,
    baseRate: () => number,
    scale: number | tf.Scalar = 1,
    limit = Infinity,
  ): void {
    const { name, maximize, betas, eps, momentum, dampening, nesterov } = this.settings;
    const [factor, scaleOnDevice] = typeof scale === 'number' ? [scale] : [1, scale];
    const gradientScale = maximize ? -factor : factor;
    const isDecoupled = name === 'adamw' || name === 'muon';
    const adam: ParameterUpdate<AdamRule>[] = [];
    const sgd: ParameterUpdate<SgdRule>[] = [];
    const muon: MuonStep[] = [];
    for (const [parameter, slot] of this.slots) {
      const gradient = gradients.get(parameter);
      if (!gradient) continue;
      const { weights, state, matrix } = slot;
      if (matrix) {
        muon.push({ slot, gradient, mean: state[0], matrix });
        continue;
      }
      const coupledDecay = isDecoupled ? 0 : slot.decay;
      const sgdRule = (): SgdRule => {
        const [gain, rate] = [++slot.updates === 1 ? 1 : 1 - dampening, baseRate() * slot.rateScale];
        return { gradientScale, gradientLimit: limit, coupledDecay, rate, momentum, gain, nesterov };
      };
      const adamRule = (): AdamRule => {
        const [count, rate] = [++slot.updates, baseRate() * slot.rateScale];
        return {
          gradientScale,
          gradientLimit: limit,
          coupledDecay,
          rate: rate / (1 - betas[0] ** count),
          shrink: isDecoupled ? rate * slot.decay : 0,
          meanGain: 1 - betas[0],
          squareGain: 1 - betas[1],
          rootCorrection: 1 / Math.sqrt(1 - betas[1] ** count),
          epsilon: eps,
        };
      };
      if (name === 'sgd') sgd.push(eachStep({ weights, gradient, state }, () => ({ rule: sgdRule() })));
      else adam.push(eachStep({ weights, gradient, state }, () => ({ rule: adamRule() })));
    }
    if (name === 'sgd') sgdUpdate(sgd, scaleOnDevice);
    else if (adam.length > 0) adamUpdate(adam, scaleOnDevice);
    if (muon.length > 0)
      this.updateByMuon(muon, baseRate, { gradientScale, gradientLimit: limit }, scaleOnDevice);
    this.average?.update(gradients);
  }

  /** With `optimizer.average`, the model holds the average, except from this call until `endSteps`. */
  beginSteps(): void {
    this.average?.place(false);
  }

  endSteps(): void {
    this.average?.place(true);
  }

  /** Plain descent along Muon's directions, in which coupled and decoupled decay are the same. */
  private updateByMuon(
    parameters: readonly MuonStep[],
    baseRate: () => number,
    clipping: Pick<SgdRule, 'gradientScale' | 'gradientLimit'>,
    scale?: tf.Scalar,
  ): void {
    const { momentum, nesterov, ns_coefficients, ns_steps } = this.settings;
    const coefficients = ns_coefficients ?? MUON_DEFAULTS.ns_coefficients;
    const steps = ns_steps ?? MUON_DEFAULTS.ns_steps;
    const directions = muonDirections(
      parameters,
      { ...clipping, momentum, nesterov, coefficients, steps },
      scale,
    );
    sgdUpdate(
      parameters.map(({ slot, matrix }, i) =>
        eachStep({ weights: slot.weights, gradient: directions[i], state: [] }, () => {
          slot.updates++;
          const [gradientScale, rate] = [
            directionScaleOf(matrix, this.settings),
            baseRate() * slot.rateScale,
          ];
          return { rule: { ...PLAIN_DESCENT, gradientScale, coupledDecay: slot.decay, rate } };
        }),
      ),
    );
    tf.dispose(directions);
  }

  get updates(): OptimizerState['updates'] {
    return Object.fromEntries([...this.slots].map(([name, slot]) => [name, slot.updates]));
  }

  set updates(counts: OptimizerState['updates']) {
    for (const [name, slot] of this.slots) slot.updates = counts[name];
  }

  /** A parameter for which `saved` lacks any of this optimiser's state starts afresh. */
  restore(saved: OptimizerState): void {
    for (const [name, slot] of this.slots) {
      const arrays = slot.kinds.flatMap((kind) => saved.tensors.get(`${name}.${kind}`) ?? []);
      if (arrays.length < slot.kinds.length) continue;
      slot.kinds.forEach((kind, i) =>
        overwrite(this.state.get(`${name}.${kind}`) as tf.Variable, valuesOf(arrays[i])),
      );
      slot.updates = saved.updates[name] ?? 0;
    }
  }

  dispose(): void {
    tf.dispose([...this.state.values()]);
  }
}
