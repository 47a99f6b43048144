// Decides whether a checkpoint can be resumed with the present job, and what that changes.
import { UserError } from '@millrace/core';
import { flatten } from '@millrace/core/internal';
import { misfit } from '@millrace/models/internal';
import type { TrainJob } from '../job.js';
import { stateNames } from '../optimizer.js';
import { type Progress, restartRanking } from '../progress.js';
import type { TrainerSettings } from '../settings.js';
import type { Checkpoint } from './checkpoint.js';

/** With any of these changed, the monitored value means something else. */
const MEASURE_KEYS = ['train.monitor', 'train.goal', 'train.val_steps'];

/** Each changed key, with a phrase that describes the change. */
function changesBetween(before: TrainerSettings, after: TrainerSettings): Map<string, string> {
  const [old, now] = [flatten(before), flatten(after)];
  const changes = new Map<string, string>();
  for (const key of new Set([...old.keys(), ...now.keys()])) {
    const [from, to] = [old, now].map((flat) => JSON.stringify(flat.get(key)) ?? 'unset');
    if (from !== to) changes.set(key, `${key} changed from ${from} to ${to}`);
  }
  return changes;
}

export function resumeFrom(
  { record, weights }: Checkpoint,
  job: Pick<TrainJob, 'out'> & {
    model: Pick<TrainJob['model'], 'name' | 'parameters'>;
    data: Pick<TrainJob['data'], 'checksums'>;
  },
  settings: TrainerSettings,
): { progress: Progress; notices: string[] } {
  const changes = changesBetween(record.settings, settings);
  const changesIn = (pattern: RegExp): string =>
    [...changes].flatMap(([key, phrase]) => (pattern.test(key) ? [phrase] : [])).join(', ');
  const refuse = (cause: string): never => {
    throw new UserError(
      `${job.out} cannot be resumed: ${cause}. Undo that, or train into a new folder; --init ${job.out} starts it from these weights.`,
    );
  };

  if (record.model !== job.model.name) refuse(`it is a run of ${record.model}, not of ${job.model.name}`);
  const problem = misfit(job.model.parameters, weights);
  if (problem) refuse(changesIn(/^model\./) || `the network has changed, and ${problem}`);
  const fixed = changesIn(/^(seed|optimizer\.name)$/);
  if (fixed) refuse(fixed);
  if (stateNames(record.settings.optimizer).join() !== stateNames(settings.optimizer).join()) {
    refuse(`${changesIn(/^optimizer\.(amsgrad|momentum)$/)}, which needs other optimiser state`);
  }
  const now = job.data.checksums ?? { train: [], val: [] };
  const { train: trained, val: validated } = record.data;
  const present = new Set(now.train);
  const missing = trained.filter((checksum) => !present.has(checksum)).length;
  if (missing > 0)
    refuse(`its training data was replaced (${missing} of ${trained.length} shards are gone or different)`);
  const stillValidated = new Set(now.val);
  if (!validated.every((checksum) => stillValidated.has(checksum)))
    refuse('its validation data was replaced');

  const progress = structuredClone(record.progress);
  const notices = [...changes.values()].map((phrase) => `${phrase}.`);
  if (now.train.join() !== trained.join()) {
    const { epoch, position } = progress.cursor;
    progress.cursor = { epoch: position > 0 ? epoch + 1 : epoch, position: 0 };
    progress.steps_in_epoch = 0;
    notices.push('Training data was added: a new epoch starts, with the same weights and optimiser.');
  }
  const measuresOtherBatches = changes.has('train.batch_size') && settings.train.val_steps !== undefined;
  if (
    now.val.join() !== validated.join() ||
    measuresOtherBatches ||
    MEASURE_KEYS.some((key) => changes.has(key))
  ) {
    if (progress.best.length > 0)
      notices.push(
        'Validation has changed, so the ranking of checkpoints starts again. The best so far are kept.',
      );
    restartRanking(progress);
  }
  if (changes.has('optimizer.lr')) progress.plateau.rate = undefined;
  return { progress, notices };
}
