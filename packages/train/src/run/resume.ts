// Decides whether a checkpoint can be resumed with the present job, and what that changes.
import { type DataIdentity, UserError } from '@millrace/core';
import { flatten, holdsAll } from '@millrace/core/internal';
import { emptyMeans, misfit } from '@millrace/models/internal';
import type { TrainJob } from '../job.js';
import { stateLayout, stateNames } from '../optimizer.js';
import { type Progress, restartRanking } from '../progress.js';
import { needsLength } from '../schedule.js';
import type { TrainerSettings } from '../settings.js';
import type { Checkpoint, Identities } from './checkpoint.js';

/** With any of these changed, the monitored value means something else. */
const MEASURE_KEYS = ['train.monitor', 'train.goal', 'train.val_steps'];

/** With any of these changed, a cosine or linear schedule has another rate at the same step. */
const SCHEDULE_KEYS = /^(schedule\.|train\.(steps|epochs|batch_size|accumulate)$)/;

export interface Resumed {
  readonly progress: Progress;
  readonly notices: string[];
  /** A phrase for each way in which the job differs from the run. */
  readonly changes: string[];
  /** The run had begun to lower its rate, and its schedule is now another. */
  readonly isRescheduled: boolean;
}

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

const isKnown = ({ checksums, sketch }: DataIdentity): boolean =>
  checksums.length > 0 || sketch !== undefined;

/** `lost` counts the rows of `before` that `now` lacks. Without it, the sketches have to tell. */
function compare(
  now: DataIdentity,
  before: DataIdentity,
  lost?: number,
): 'same' | 'added' | 'reordered' | 'replaced' {
  if (!isKnown(before) || now.checksums.join() === before.checksums.join()) return 'same';
  const present = new Set(now.checksums);
  if (before.checksums.every((checksum) => present.has(checksum))) return 'added';
  if (!now.sketch || !before.sketch) return 'replaced';
  if (lost === undefined ? !holdsAll(now.sketch, before.sketch) : lost > 0) return 'replaced';
  return now.sketch.rows > before.sketch.rows ? 'added' : 'reordered';
}

export function resumeFrom(
  { record, weights, optimizer, metadata }: Checkpoint,
  job: Pick<TrainJob, 'out'> & {
    model: Pick<TrainJob['model'], 'name' | 'parameters' | 'hiddenWeights' | 'metadata'>;
    data: Pick<TrainJob['data'], 'trainedRows'>;
  },
  settings: TrainerSettings,
  identity: Identities,
): Resumed {
  const changes = changesBetween(record.settings, settings);
  const code = job.model.metadata?.code;
  if (code && (metadata?.code ?? code) !== code) changes.set('code', `the code of ${job.model.name} changed`);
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
    refuse(`${changesIn(/^optimizer\.(amsgrad|momentum|average)$/)}, which needs other optimiser state`);
  }
  for (const [name, kinds] of stateLayout(job.model, settings.optimizer)) {
    if (kinds.some((kind) => !optimizer.tensors.has(`${name}.${kind}`)))
      refuse(`${name} has moved between Muon and AdamW, which needs other optimiser state`);
  }
  if (isKnown(record.data.train) && !isKnown(identity.train))
    refuse('its training data had an identity, and the data given now has none to compare');
  const { lost, leftOut = record.left_out } = job.data.trainedRows ?? {};
  const training = compare(identity.train, record.data.train, lost);
  const validation = isKnown(identity.val) ? compare(identity.val, record.data.val) : 'same';
  if (training === 'replaced') {
    const extent = lost ? `: it lacks ${lost} of the rows that were trained on` : ', in whole or in part';
    refuse(`its training data was replaced${extent}`);
  }
  if (validation === 'replaced') refuse('its validation data was replaced, in whole or in part');

  const progress = structuredClone(record.progress);
  const notices = [...changes.values()].map((phrase) => `${phrase}.`);
  if (training !== 'same') {
    const { epoch, position } = progress.cursor;
    progress.cursor = { epoch: position > 0 ? epoch + 1 : epoch, position: 0 };
    progress.steps_in_epoch = 0;
    progress.since_epoch = emptyMeans();
    notices.push(`Training data was ${training}: a new epoch starts, with the same weights and optimiser.`);
  }
  const measuresOtherBatches = changes.has('train.batch_size') && settings.train.val_steps !== undefined;
  const measuresOtherRows = validation !== 'same' || leftOut !== record.left_out;
  // What a user's code makes of its `data` settings is not known.
  const measuresOtherwise = code !== undefined && changesIn(/^(code$|data\.)/) !== '';
  if (
    measuresOtherRows ||
    measuresOtherBatches ||
    measuresOtherwise ||
    MEASURE_KEYS.some((key) => changes.has(key))
  ) {
    if (progress.best.length > 0)
      notices.push(
        'Validation has changed, so the ranking of checkpoints starts again. The best so far are kept.',
      );
    restartRanking(progress);
  }
  if (changes.has('optimizer.lr')) progress.plateau.rate = undefined;
  const dataChanges = Object.entries({ training, validation }).flatMap(([split, change]) =>
    change === 'same' ? [] : [`${split} data was ${change}`],
  );
  const { schedule } = record.settings;
  return {
    progress,
    notices,
    changes: [...changes.values(), ...dataChanges],
    isRescheduled:
      needsLength(schedule) &&
      progress.step > schedule.warmup_steps &&
      (training !== 'same' || changesIn(SCHEDULE_KEYS) !== ''),
  };
}
