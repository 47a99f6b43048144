// All that comes before the trainer: settings, device, data and network. The weights that were read for it are
// not part of the result, so that their memory is free again during the run.
import { type Ranks, type ShardSet, UserError } from '@millrace/core';
import { loadWeights } from '@millrace/models';
import type { Device } from '@millrace/tensor';
import { describeRows } from '../conversion/convert.js';
import { kindsOf } from '../look-up.js';
import type { ModelEntry, Network } from '../model-entry.js';
import type { CommonSettings } from '../settings/schema.js';
import { startDevices } from '../start-device.js';
import { say } from '../terminal.js';
import { findData } from './data.js';
import { planRun, type RunPlan, type TrainFlags } from './plan.js';

interface Started extends Omit<RunPlan, 'init' | 'resumed'> {
  /** Before the recipe. */
  readonly given: CommonSettings;
  readonly device: Device;
  readonly shards: ShardSet;
  /** The caller disposes of it. */
  readonly model: Network;
}

export async function startRun(
  entry: ModelEntry,
  flags: TrainFlags,
  ranks: Ranks,
  signal: AbortSignal,
): Promise<Started> {
  const { init, resumed, ...plan } = await planRun(entry, flags);
  const given = plan.layers.parse(entry.schema);
  if (!entry.metrics.includes(given.train.monitor.split('.')[1])) {
    throw new UserError(
      `train.monitor cannot be ${given.train.monitor}: the metrics of ${entry.name} are ${entry.metrics.join(', ')}.`,
    );
  }

  const { device, described } = await startDevices(given, ranks);
  const from = { given: flags.data, original: plan.original, remembered: plan.remembered.data };
  const shards = await findData(kindsOf(entry), given, from, ranks, signal);
  say(`${entry.name} on ${describeRows(shards.manifest)}; ${described}.`);

  const model = await entry.create(given, {
    weights: resumed ?? init,
    shards: () => Promise.resolve(shards),
    purpose: resumed ? 'resume' : 'train',
  });
  try {
    if (init) loadWeights(model.parameters, init.state.weights, init.path);
  } catch (error) {
    model.dispose();
    throw error;
  }
  return { ...plan, given, device, shards, model };
}
