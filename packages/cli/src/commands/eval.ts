import { existsSync } from 'node:fs';
import { type Split, UserError } from '@millrace/core';
import { listCheckpoints } from '@millrace/train/internal';
import { defaultRun, defaultShards } from '../default-folders.js';
import { resultOf } from '../held-out/unseen.js';
import { modelNamed } from '../look-up.js';
import { metricsTable } from '../metrics-table.js';
import { printEither, say } from '../terminal.js';
import { evaluateWeights, type NetworkFlags, withModel } from '../weights/network.js';
import { type CheckpointChoice, openWeights } from '../weights/open.js';

interface Flags extends NetworkFlags, CheckpointChoice {
  readonly split: Split | 'all';
  readonly model?: string;
  readonly json?: boolean;
}

const hasCheckpoints = async (run: string): Promise<boolean> => (await listCheckpoints(run)).length > 0;

/** The run that `train` makes when it is given no folder. On the sample, it is trained if it is not there. */
async function findDefaultRun({ model, data, device, threads }: Flags): Promise<string> {
  if (model === undefined)
    throw new UserError('Name the weights to evaluate: a run, a checkpoint or a file.');
  const { name, kinds } = modelNamed(model);
  const [own, onSample] = [defaultRun(name, false), defaultRun(name, true)];
  if (await hasCheckpoints(own)) return own;
  if (data !== undefined)
    throw new UserError(
      `There is no run in ${own}. Name the weights to evaluate on ${data}, or train them first.`,
    );
  if (!(await hasCheckpoints(onSample)) || !existsSync(defaultShards(kinds[0].name, true))) {
    say(`There is nothing to evaluate yet, so this runs "millrace train ${name}" first.`);
    const { trainModel } = await import('./train.js');
    await trainModel(name, { device, threads, config: false });
  }
  return onSample;
}

export async function run(given: string | undefined, flags: Flags): Promise<void> {
  const { split } = flags;
  const path = given ?? (await findDefaultRun(flags));
  if (given === undefined) say(`No weights were given, so this evaluates ${path}.`);
  const known = await withModel(await openWeights(path, flags));
  if (flags.model !== undefined && modelNamed(flags.model).name !== known.entry.name)
    throw new UserError(`${path} holds ${known.entry.name} weights, not ${flags.model}.`);
  const scored = await evaluateWeights(known, split, flags);
  printEither(flags, resultOf(scored), () => metricsTable(scored.metrics, split, true));
}
