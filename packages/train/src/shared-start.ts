// Brings all ranks to the same place before the first step. Only rank 0 reads the run's folder for it.
import { type Batch, type Ranks, UserError } from '@millrace/core';
import { flatten, sha256 } from '@millrace/core/internal';
import type { Model } from '@millrace/models';
import { overwrite } from '@millrace/tensor/internal';
import type { TrainJob } from './job.js';
import type { Optimizer } from './optimizer.js';
import type { Progress } from './progress.js';
import type { Identities } from './run/checkpoint.js';
import type { TrainerSettings } from './settings.js';

/** Ranks that see other files under the same names would sum gradients that do not belong together. */
export async function requireSameJob<B extends Batch>(
  ranks: Ranks,
  { model, data }: TrainJob<B>,
  settings: TrainerSettings,
  identity: Identities,
): Promise<void> {
  const facts = new Map<string, unknown>([
    ['data', [identity.train.checksums, identity.val.checksums]],
    ...flatten(settings),
    ['number of batches', data.batchesPerEpoch],
    ['network', [model.name, [...model.parameters].map(([name, { shape }]) => [name, shape])]],
  ]);
  const [first, ...others] = await ranks.all(
    new Map([...facts].map(([key, fact]) => [key, sha256(JSON.stringify([fact]))])),
  );
  for (const [i, other] of others.entries()) {
    const differing = [...first.keys(), ...other.keys()].find((key) => first.get(key) !== other.get(key));
    if (differing) {
      throw new UserError(
        `Ranks 0 and ${i + 1} differ in their ${differing}. Give every rank the same command, and the same files on a shared disk.`,
      );
    }
  }
}

/** Gives every rank the weights and optimiser state of rank 0, and returns its progress. */
export async function followFirstRank(
  ranks: Ranks,
  parameters: Model['parameters'],
  optimizer: Optimizer,
  progress: Progress,
): Promise<Progress> {
  const isFirst = ranks.rank === 0;
  const [first] = await ranks.all({ progress, updates: optimizer.updates });
  optimizer.updates = first.updates;
  const hasState = Object.values(first.updates).some((count) => count > 0);
  for (const variable of [...parameters.values(), ...(hasState ? optimizer.state.values() : [])]) {
    const values = isFirst ? await variable.data<'float32'>() : new Float32Array(variable.size);
    await ranks.broadcast(values);
    if (!isFirst) overwrite(variable, values);
  }
  return first.progress;
}
