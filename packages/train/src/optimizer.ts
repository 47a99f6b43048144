// SGD, Adam and AdamW by PyTorch's rules and with its option names. State is kept by parameter name.
import { UserError } from '@millrace/core';
import { type OptimizerState, readWeights } from '@millrace/models';
import { ownVariable } from '@millrace/tensor';
import {
  type AdamRule,
  adamUpdate,
  overwrite,
  type ParameterUpdate,
  type SgdRule,
  sgdUpdate,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';

const nonNegative = z.number().min(0);
const beta = nonNegative.lt(1);

export const optimizerSchema = z
  .strictObject({
    name: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['sgd', 'adam', 'adamw']))
      .default('adamw'),
    lr: nonNegative.default(1e-3),
    /** 0.01 for AdamW and 0 for the others, unless given. */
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
        }),
      )
      .default([]),
    maximize: z.boolean().default(false),
    betas: z.tuple([beta, beta]).default([0.9, 0.999]),
    eps: z.number().positive().default(1e-8),
    amsgrad: z.boolean().default(false),
    momentum: nonNegative.default(0),
    dampening: nonNegative.default(0),
    nesterov: z.boolean().default(false),
  })
  .refine(({ nesterov, momentum, dampening }) => !nesterov || (momentum > 0 && dampening === 0), {
    path: ['nesterov'],
    error: 'it needs a momentum above 0 and no dampening',
  })
  .refine(({ name, momentum }) => name === 'sgd' || momentum === 0, {
    path: ['momentum'],
    error: 'it applies to sgd only; Adam has optimizer.betas',
  });
export type OptimizerSettings = z.output<typeof optimizerSchema>;

export function weightDecayOf({ name, weight_decay }: OptimizerSettings): number {
  return weight_decay ?? (name === 'adamw' ? 0.01 : 0);
}

/** PyTorch's names for the tensors kept beside each parameter. */
export function stateNames({ name, amsgrad, momentum }: OptimizerSettings): string[] {
  if (name === 'sgd') return momentum > 0 ? ['momentum_buffer'] : [];
  return ['exp_avg', 'exp_avg_sq', ...(amsgrad ? ['max_exp_avg_sq'] : [])];
}

/** `*` stands for any text. */
function matches(pattern: string, name: string): boolean {
  return new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`).test(name);
}

interface Slot {
  readonly weights: tf.Variable;
  readonly state: tf.Variable[];
  readonly decay: number;
  readonly rateScale: number;
  updates: number;
}

export class Optimizer {
  readonly state = new Map<string, tf.Variable>();
  private readonly slots = new Map<string, Slot>();

  constructor(
    parameters: ReadonlyMap<string, tf.Variable>,
    private readonly settings: OptimizerSettings,
  ) {
    const names = [...parameters.keys()];
    const unused = settings.groups.find(({ match }) => !names.some((name) => matches(match, name)));
    if (unused) {
      throw new UserError(
        `optimizer.groups: "${unused.match}" matches none of the parameters ${names.slice(0, 20).join(', ')}.`,
      );
    }
    for (const [name, weights] of parameters) {
      const group = settings.groups.find(({ match }) => matches(match, name));
      const isSpared = settings.decay === 'matrices' && weights.rank < 2;
      const state = stateNames(settings).map((kind) => {
        const variable = ownVariable(new Float32Array(weights.size), weights.shape);
        this.state.set(`${name}.${kind}`, variable);
        return variable;
      });
      const decay = group?.weight_decay ?? (isSpared ? 0 : weightDecayOf(settings));
      this.slots.set(name, { weights, state, decay, rateScale: group?.lr_scale ?? 1, updates: 0 });
    }
  }

  /** Gradients are multiplied by `scale`, then clamped to `limit`. A parameter without one is left alone. */
  update(
    gradients: ReadonlyMap<string, tf.Tensor>,
    baseRate: number,
    scale: number | tf.Scalar = 1,
    limit = Infinity,
  ): void {
    const { name, maximize, betas, eps, momentum, dampening, nesterov } = this.settings;
    const [factor, scaleOnDevice] = typeof scale === 'number' ? [scale] : [1, scale];
    const gradientScale = maximize ? -factor : factor;
    const adam: ParameterUpdate<AdamRule>[] = [];
    const sgd: ParameterUpdate<SgdRule>[] = [];
    for (const [parameter, slot] of this.slots) {
      const gradient = gradients.get(parameter);
      if (!gradient) continue;
      const { weights, state } = slot;
      const count = ++slot.updates;
      const rate = baseRate * slot.rateScale;
      const coupledDecay = name === 'adamw' ? 0 : slot.decay;
      if (name === 'sgd') {
        const gain = count === 1 ? 1 : 1 - dampening;
        const rule = { gradientScale, gradientLimit: limit, coupledDecay, rate, momentum, gain, nesterov };
        sgd.push({ weights, gradient, state, rule });
      } else {
        const rule = {
          gradientScale,
          gradientLimit: limit,
          coupledDecay,
          rate: rate / (1 - betas[0] ** count),
          shrink: name === 'adamw' ? rate * slot.decay : 0,
          meanGain: 1 - betas[0],
          squareGain: 1 - betas[1],
          rootCorrection: 1 / Math.sqrt(1 - betas[1] ** count),
          epsilon: eps,
        };
        adam.push({ weights, gradient, state, rule });
      }
    }
    if (name === 'sgd') sgdUpdate(sgd, scaleOnDevice);
    else adamUpdate(adam, scaleOnDevice);
  }

  get updates(): OptimizerState['updates'] {
    return Object.fromEntries([...this.slots].map(([name, slot]) => [name, slot.updates]));
  }

  set updates(counts: OptimizerState['updates']) {
    for (const [name, slot] of this.slots) slot.updates = counts[name];
  }

  async save(): Promise<OptimizerState> {
    return { updates: this.updates, tensors: await readWeights(this.state) };
  }

  /** A parameter for which `saved` lacks any of this optimiser's state starts afresh. */
  restore(saved: OptimizerState): void {
    for (const [name, slot] of this.slots) {
      const arrays = stateNames(this.settings).flatMap((kind) => saved.tensors.get(`${name}.${kind}`) ?? []);
      if (arrays.length < slot.state.length) continue;
      arrays.forEach(({ values }, i) => overwrite(slot.state[i], values));
      slot.updates = saved.updates[name] ?? 0;
    }
  }

  dispose(): void {
    tf.dispose([...this.state.values()]);
  }
}
