// Mortal's config.toml: its [grp] tables and env.pts, with the meaning that they have there.
import { join, parse } from 'node:path';
import { UserError } from '@millrace/core';
import { flatten, isTree, keysOf, parseSettings, refuseSlips, type Tree } from '@millrace/core/internal';
import { tensorBoard } from '@millrace/train';
import type { SeriesPlace } from '@millrace/train/internal';
import { z } from 'zod';
import type { OriginalConfig } from '../recipe.js';
import { MORTAL_PRESET } from './settings.js';
import { readStateFile, stateFileHooks } from './state-file.js';

const size = z.int().min(1).optional();
const globs = z.array(z.string().min(1)).default([]);

const mortalSchema = z.object({
  grp: z.object({
    state_file: z.string().min(1),
    network: z.object({ hidden_size: size, num_layers: size }).prefault({}),
    control: z
      .object({
        device: z.string().optional(),
        tensorboard_dir: z.string().optional(),
        batch_size: size,
        save_every: size,
        val_steps: size,
      })
      .prefault({}),
    dataset: z.object({ train_globs: globs, val_globs: globs }).prefault({}),
    optim: z.object({ lr: z.number().min(0).optional() }).prefault({}),
  }),
  env: z.object({ pts: z.array(z.number()).min(3).max(4).optional() }).prefault({}),
});

function ignoredKeys(tree: Tree, path: string): string[] {
  const [given, known] = [flatten(tree), keysOf(mortalSchema)];
  const ignored = [...given.keys()].filter((key) => !known.includes(key));
  refuseSlips(given, ignored, known, path);
  return [
    ...new Set(ignored.map((key) => (/^(grp|env)\./.test(key) ? key : key.replace(/^([^.]*)\..*/, '[$1]')))),
  ];
}

/** PyTorch's add_scalars gives each series a folder of its own, such as loss_train. */
function mortalSeries(side: string, metric: string): SeriesPlace {
  const tag = metric === 'accuracy' ? 'acc' : metric;
  return { group: `${tag}_${side}`, tag };
}

export function readMortalConfig(tree: Tree, path: string): OriginalConfig | undefined {
  if (!isTree(tree.grp) && (tree.control ?? tree.resnet) !== undefined)
    throw new UserError(`${path} is Mortal's, but has no [grp] table.`);
  if (!isTree(tree.grp)) return undefined;
  const ignored = ignoredKeys(tree, path);
  const { grp, env } = parseSettings(mortalSchema, tree, () => path);
  const { device, tensorboard_dir, batch_size, save_every, val_steps } = grp.control;
  const { train_globs, val_globs } = grp.dataset;
  const { dir, name } = parse(grp.state_file);
  const train = { steps: null, batch_size, val_every: save_every, checkpoint_every: save_every, val_steps };
  return {
    defaults: MORTAL_PRESET,
    // PyTorch's names for a GPU stand for whichever backend works here.
    settings: {
      device: device?.replace(/^(cuda|mps|xpu)/i, 'gpu'),
      model: grp.network,
      train,
      optimizer: grp.optim,
      reward: env,
    },
    weights: grp.state_file,
    ignored,
    run: join(dir, `${name}-run`),
    data: {
      shards: join(dir, `${name}-shards`),
      inputs({ data }) {
        if (train_globs.length === 0)
          throw new UserError(`${path}: grp.dataset.train_globs is empty, so there is no training data.`);
        if (val_globs.length === 0)
          throw new UserError(`${path}: grp.dataset.val_globs is empty, so there is no validation data.`);
        return {
          inputs: train_globs,
          val: val_globs,
          eastOnly: data.east_only === true,
          players: data.players,
        };
      },
    },
    async takesOver(run, hasCheckpoint) {
      const file = await readStateFile(grp.state_file, run);
      return file !== undefined && !(file.isOurs && hasCheckpoint);
    },
    attach: (run, newest, log) => ({
      ...stateFileHooks(grp.state_file, run, newest, log),
      tensorBoard: tensorBoard(tensorboard_dir || join(run, 'tensorboard'), {
        metrics: ['loss', 'accuracy'],
        placeOf: mortalSeries,
        at: 'validation',
      }),
    }),
  };
}
