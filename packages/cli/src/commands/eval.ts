import { existsSync } from 'node:fs';
import { openShards, type Split, UserError } from '@millrace/core';
import { notesOf } from '../earlier-run.js';
import { metricsTable } from '../evaluation.js';
import { modelNamed } from '../models.js';
import { modelOf, openWeights, withNetwork } from '../open-weights.js';
import { defaultRun } from '../run-plan.js';
import { printEither, say } from '../terminal.js';
import { trainModel } from './train.js';

interface Flags {
  readonly data?: string;
  readonly split: Split | 'all';
  readonly model?: string;
  readonly best?: boolean;
  readonly device?: string;
  readonly threads?: number;
  readonly json?: boolean;
}

/** The run that `train` makes when it is given no folder. On the sample, it is trained if it is not there. */
async function findDefaultRun({ model, data, device, threads }: Flags): Promise<string> {
  if (model === undefined)
    throw new UserError('Name the weights to evaluate: a run, a checkpoint or a file.');
  const [own, onSample] = [false, true].map((usesSample) => defaultRun(modelNamed(model).name, usesSample));
  const folder = existsSync(own) || data !== undefined ? own : onSample;
  if (folder === onSample && !existsSync(folder)) await trainModel(model, { device, threads, config: false });
  say(`No weights were given, so this evaluates ${folder}.`);
  return folder;
}

export async function run(path: string | undefined, flags: Flags): Promise<void> {
  const { split, device, threads } = flags;
  const opened = await openWeights(path ?? (await findDefaultRun(flags)), flags.best);
  const entry = modelOf(opened);
  if (flags.model !== undefined && modelNamed(flags.model) !== entry) {
    throw new UserError(`${opened.path} holds ${entry.name} weights, not ${flags.model}.`);
  }
  const data = flags.data ?? notesOf(opened.checkpoint).data;
  if (data === undefined)
    throw new UserError(
      `${opened.path} does not say what data it was trained on. Name a shard set with --data.`,
    );
  const shards = await openShards(data, entry.kind);
  const { metrics } = await withNetwork(
    opened,
    [{ origin: 'the flags', settings: { device, threads } }],
    (network) => entry.evaluate(network, shards, split),
  );
  printEither(flags, metrics, () => metricsTable(metrics, split, true));
}
