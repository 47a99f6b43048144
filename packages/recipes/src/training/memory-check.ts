// Refuses a run that cannot fit, before its first step, and works out a batch that can.
import { freemem, totalmem } from 'node:os';
import { UserError } from '@millrace/core';
import { Llama, type Model } from '@millrace/models';
import type { Device } from '@millrace/tensor';
import { stateNames } from '@millrace/train/internal';
import type { CommonSettings } from '../settings/schema.js';
import { count } from '../numbers.js';
import { parameterCount, rowsIn, stepFloats } from './step-memory.js';

/** The estimate is a floor, so the batch that is advised gets only this share of the room. */
const ADVISED_SHARE = 0.6;

export interface PlannedRun {
  readonly network: Model;
  readonly settings: Pick<CommonSettings, 'train' | 'optimizer'>;
  readonly device: Pick<Device, 'name' | 'kernels'>;
  /** Those of the training split. A batch is no larger than its share of them. */
  readonly samples: number;
  /** How many ranks divide each batch. */
  readonly ranks: number;
}

/** The bytes that this process can still take, within its container's or its job's limit. */
export function hostMemory(): number {
  // Only Linux counts the caches that it would give up as free.
  const free = process.platform === 'linux' ? freemem() : totalmem();
  return Math.min(free, (process.constrainedMemory() || Infinity) - process.memoryUsage.rss());
}

function statedMemory(): number | undefined {
  const text = process.env.MILLRACE_MEMORY;
  if (!text) return undefined;
  const gigabytes = Number(text.replace(/\s*GB?$/i, ''));
  if (gigabytes > 0) return gigabytes * 1e9;
  throw new UserError(`MILLRACE_MEMORY cannot be "${text}". Give a number of gigabytes, such as 16.`);
}

/** The least that one rank needs for `rows` at a time, besides the weights: `fixed + rows * perRow` bytes. */
export function memoryOf(run: PlannedRun): { fixed: number; perRow: number; rows: number } {
  const { network, settings, device, samples, ranks } = run;
  const { perRow, fixed = 0 } = stepFloats(network, device.kernels !== 'portable');
  const states = stateNames(settings.optimizer).length;
  // The gradients and the optimiser's state.
  const copies = 1 + states;
  // An epoch's batches are of equal size.
  const all = Math.max(1, rowsIn(network, samples));
  const batch = Math.floor(all / Math.ceil(all / settings.train.batch_size));
  return {
    fixed: 4 * (copies * parameterCount(network) + fixed),
    perRow: 4 * perRow,
    rows: Math.ceil(batch / ranks),
  };
}

const sizeText = (bytes: number): string =>
  bytes < 1e9 ? `${count(bytes / 1e6)} MB` : `${(Math.round(bytes / 1e8) / 10).toLocaleString('en-US')} GB`;

/** `availableBytes` are those of the device: `hostMemory()`, or a card's free memory. */
export function requireMemory(run: PlannedRun, availableBytes: number): void {
  const { network, settings, device, ranks } = run;
  const available = statedMemory() ?? availableBytes;
  const { fixed, perRow, rows } = memoryOf(run);
  const needed = fixed + rows * perRow;
  if (needed <= available || settings.train.steps === 0) return;

  function advice(): string {
    const lower =
      network instanceof Llama ? `Lower model.max_seq_len from ${count(network.config.max_seq_len)}` : '';
    if (fixed + perRow > available) {
      const way = lower && fixed < available ? lower : 'Choose a smaller network';
      return `Even a train.batch_size of 1 needs ${sizeText(fixed + perRow)}, so train.accumulate cannot help. ${way}, or use a device with more memory.`;
    }
    const pieces = Math.ceil(rows / Math.max(1, Math.floor((ADVISED_SHARE * (available - fixed)) / perRow)));
    const [batch, accumulate] = [Math.ceil(rows / pieces) * ranks, pieces * settings.train.accumulate];
    const split = `Take each step in pieces, with --set train.batch_size=${batch} --set train.accumulate=${accumulate}.`;
    return lower ? `${split} ${lower} to need less still.` : split;
  }
  throw new UserError(
    `With a train.batch_size of ${count(settings.train.batch_size)}, this run needs at least ${sizeText(needed)} of memory, ` +
      `and ${device.name} has ${sizeText(Math.max(0, available))} available. ${advice()}`,
  );
}
