// The YAML of the Lightning ClassifierModule that derives from BROS, with the meaning that its keys have there.
import { UserError } from '@millrace/core';
import { flatten, keysOf, parseSettings, refuseSlips, type Tree } from '@millrace/core/internal';
import { z } from 'zod';
import type { OriginalConfig } from '../recipe.js';
import { classifierSchema } from './settings.js';

/** What BROS's default.yaml and PyTorch give the keys that a file leaves out. */
export const BROS_PRESET = {
  seed: 1,
  model: { boosting_rounds: 0 },
  data: { crop: 0 },
  train: { batch_size: 4, epochs: 100, clip_norm: 1, val_interval: 1 },
  optimizer: { name: 'adamw', lr: 5e-5, weight_decay: null },
  schedule: { name: 'linear', warmup_steps: 0 },
};

const [size, table] = [z.int().min(1).optional(), z.record(z.string(), z.unknown()).nullish()];

const scheduleSchema = z.object({ method: z.enum(['step', 'cosine', 'linear']).nullish(), params: table });

const originalSchema = z.object({
  workspace: z.string().min(1).optional(),
  train: z
    .object({
      max_epochs: size,
      use_fp16: z.boolean().nullish(),
      clip_gradient_algorithm: z.enum(['norm', 'value']).nullish(),
      clip_gradient_value: z.number().min(0).nullish(),
      optimizer: z
        .object({
          method: z
            .string()
            .toLowerCase()
            .pipe(z.enum(['sgd', 'adam', 'adamw']))
            .optional(),
          params: table,
          lr_schedule: scheduleSchema.nullable().prefault({}),
        })
        .prefault({}),
    })
    .prefault({}),
});

const OPTIMIZER = 'train.optimizer.params';
const SCHEDULE = 'train.optimizer.lr_schedule.params';
const ADAM = ['lr', 'weight_decay', 'maximize', 'betas', 'eps', 'amsgrad'];
const PARAMS = {
  sgd: ['lr', 'weight_decay', 'maximize', 'momentum', 'dampening', 'nesterov'],
  adam: ADAM,
  adamw: ADAM,
  linear: ['warmup_steps'],
  cosine: ['warmup_steps', 'cycles'],
  step: ['warmup_steps', 'milestones', 'gamma'],
};
/** These choose PyTorch's implementation, not its result. */
const IMPLEMENTATION = ['params', 'foreach', 'fused', 'capturable', 'differentiable'];
/** Keys that only the original has, by which its files are known. */
const SIGNS = /^(workspace$|train\.(optimizer\.|max_epochs$|num_samples_per_epoch$|clip_gradient_))/;

function paramsFor(method: keyof typeof PARAMS, given: Tree, key: string, path: string): Tree {
  const params = Object.entries(given).filter(
    ([name]) => key !== OPTIMIZER || !IMPLEMENTATION.includes(name),
  );
  const [stray] = params.find(([name]) => !PARAMS[method].includes(name)) ?? [];
  if (stray === undefined) return Object.fromEntries(params);
  throw new UserError(
    stray === 'training_steps'
      ? `${path}: ${key}.training_steps cannot be set. It follows from train.max_epochs and the data.`
      : `${path}: ${key}.${stray} is not an option of ${method}, which has ${PARAMS[method].join(', ')}.`,
  );
}

export function readOriginalConfig(tree: Tree, path: string): OriginalConfig | undefined {
  const given = flatten(tree);
  if (![...given.keys()].some((key) => SIGNS.test(key))) return undefined;
  const { workspace, train } = parseSettings(originalSchema, tree, () => path);
  const { method, params, lr_schedule } = train.optimizer;
  const schedule = lr_schedule ?? { method: null };
  const isConstant = schedule.method === null;

  // Our own keys may stand beside the original's, and seed, train.batch_size and train.val_interval are both.
  const ours = keysOf(classifierSchema);
  const theirs = [
    ...keysOf(originalSchema),
    ...keysOf(scheduleSchema, ['train', 'optimizer', 'lr_schedule']),
  ];
  const isRead = (key: string): boolean =>
    key.startsWith(`${OPTIMIZER}.`)
      ? !IMPLEMENTATION.includes(key.slice(OPTIMIZER.length + 1))
      : key.startsWith(`${SCHEDULE}.`)
        ? !isConstant
        : ours.includes(key) || theirs.includes(key);
  const ignored = [...given.keys()].filter((key) => !isRead(key));
  const inTables = [...theirs, ...ours].filter((key) => key.includes('.'));
  refuseSlips(given, ignored, inTables, path);
  // Ignoring one of these would silently train in another way.
  const stray = ignored.find((key) => /^train\.optimizer\.(?!params\.|lr_schedule\.params\.)/.test(key));
  if (stray)
    throw new UserError(`${path}: ${stray} is not a setting. Options go under ${OPTIMIZER} or ${SCHEDULE}.`);

  const { clip_gradient_algorithm: algorithm, clip_gradient_value: limit = BROS_PRESET.train.clip_norm } =
    train;
  const setsClipping = algorithm !== undefined || train.clip_gradient_value !== undefined;
  const clipping = { clip_norm: null, [`clip_${algorithm ?? 'norm'}`]: limit || null };
  const settings = {
    train: { epochs: train.max_epochs, ...(setsClipping && clipping) },
    optimizer: { name: method, ...paramsFor(method ?? 'adamw', params ?? {}, OPTIMIZER, path) },
    schedule: isConstant
      ? { name: 'constant', warmup_steps: 0 }
      : {
          name: schedule.method,
          ...paramsFor(schedule.method ?? 'linear', schedule.params ?? {}, SCHEDULE, path),
        },
    ...Object.fromEntries([...given].filter(([key]) => ours.includes(key))),
  };
  // There is no float16 here, so asking for it asks for bf16 where that is faster.
  const precision = train.use_fp16 === false ? 'float32' : 'auto';
  return {
    defaults: { ...BROS_PRESET, train: { ...BROS_PRESET.train, precision } },
    settings,
    ignored,
    run: workspace,
  };
}
