// Works out how to take a batch in the memory that there is, and refuses a run that cannot fit before its first step.
import { freemem, totalmem } from 'node:os';
import { UserError } from '@millrace/core';
import { Llama, type Model } from '@millrace/models';
import type { Device } from '@millrace/tensor';
import { stateNames } from '@millrace/train/internal';
import type { CommonSettings } from '../settings/schema.js';
import { count } from '../numbers.js';
import { parameterCount, rowsIn, stepFloats } from './step-memory.js';

/** The estimate is a floor, so a batch is split until it takes only this share of the room. */
const PLANNED_SHARE = 0.6;

/** More windows at a time are no faster on a CPU, and LoRA's gradients cost nothing to add up. */
const LORA_PIECE_BYTES = 0.75e9;
const TRY_LORA =
  'LoRA, which --lora turns on, needs half the memory for the weights and almost none to train them.';

export interface PlannedRun {
  readonly network: Model;
  readonly settings: Pick<CommonSettings, 'train' | 'optimizer'>;
  readonly device: Pick<Device, 'name' | 'kernels'>;
  /** Those of the training split. A batch is no larger than its share of them. */
  readonly samples: number;
  /** How many ranks divide each batch. */
  readonly ranks: number;
  /** Whether it is a new run from given weights. */
  readonly isFromInit?: boolean;
}

/** The bytes that this process can still take, within its container's or its job's limit. */
export function hostMemory(): number {
  // Only Linux counts the caches that it would give up as free.
  const free = process.platform === 'linux' ? freemem() : totalmem();
  return Math.min(free, (process.constrainedMemory() || Infinity) - process.memoryUsage.rss());
}

export function statedMemory(): number | undefined {
  const text = process.env.MILLRACE_MEMORY;
  if (!text) return undefined;
  const gigabytes = Number(text.replace(/\s*GB?$/i, ''));
  if (gigabytes > 0) return gigabytes * 1e9;
  throw new UserError(`MILLRACE_MEMORY cannot be "${text}". Give a number of gigabytes, such as 16.`);
}

export interface Economies {
  readonly pieces?: number;
  readonly recompute?: boolean;
}

/** The least bytes that one rank needs, besides the weights. */
export function memoryOf(run: PlannedRun, { pieces = 1, recompute }: Economies = {}): number {
  const { network, settings, device } = run;
  const { perRow, recomputing = perRow, fixed = 0 } = stepFloats(network, device.kernels !== 'portable');
  // The gradients, their sum if a step has several parts, and the optimiser's state.
  const copies = (pieces * settings.train.accumulate > 1 ? 2 : 1) + stateNames(settings.optimizer).length;
  const activations = Math.ceil(rowsOf(run) / pieces) * (recompute ? recomputing : perRow);
  // A GPU widens a frozen head whole. With trained tokens, it also holds that with their rows, and its gradient.
  const head =
    network instanceof Llama && network.lora && device.name !== 'cpu'
      ? network.config.vocab_size * network.config.dim * (network.lora.tokens.length > 0 ? 3 : 1)
      : 0;
  return 4 * (copies * parameterCount(network) + fixed + head + activations);
}

/** One rank's rows of a batch. An epoch's batches are of equal size. */
function rowsOf({ network, settings, samples, ranks }: PlannedRun): number {
  const all = Math.max(1, rowsIn(network, samples));
  return Math.ceil(all / Math.ceil(all / settings.train.batch_size) / ranks);
}

function firstPieces(run: PlannedRun): number {
  const { network, device } = run;
  if (!(network instanceof Llama && network.lora) || device.name !== 'cpu') return 1;
  const rowBytes = 4 * stepFloats(network, device.kernels !== 'portable').perRow;
  return Math.ceil(rowsOf(run) / Math.max(1, Math.floor(LORA_PIECE_BYTES / rowBytes)));
}

/** The fewest pieces that leave room to spare. Recomputing costs a third more time, so it comes after all of them. */
function economiesFor(run: PlannedRun, available: number, earlier: Economies): Economies {
  const { pieces: givenPieces, recompute: givenRecompute } = run.settings.train;
  const [recompute, rows] = [givenRecompute ?? (earlier.recompute || undefined), rowsOf(run)];
  const ways: Economies[] = [];
  // A run keeps its pieces while they fit, as another number would change the last bits.
  for (let pieces = givenPieces ?? earlier.pieces ?? 1; ; pieces = Math.min(rows, Math.ceil(1.25 * pieces))) {
    ways.push({ pieces, recompute });
    if (givenPieces || pieces >= rows) break;
  }
  ways.push({ ...ways[ways.length - 1], recompute: givenRecompute ?? true });
  const needs = ways.map((way) => memoryOf(run, way));
  const roomy = needs.findIndex((bytes) => bytes <= PLANNED_SHARE * available);
  return ways[roomy >= 0 ? roomy : needs.indexOf(Math.min(...needs))];
}

const sizeText = (bytes: number): string =>
  bytes < 1e9 ? `${count(bytes / 1e6)} MB` : `${(Math.round(bytes / 1e8) / 10).toLocaleString('en-US')} GB`;

/** Call it before a network is built: past the memory, the system ends the process without a word. */
export function requireRoomForWeights(bytes: number, isFineTuning = false): void {
  const available = statedMemory() ?? hostMemory();
  if (bytes <= available) return;
  throw new UserError(
    `This network needs at least ${sizeText(bytes)} of memory for its weights alone, and ${sizeText(Math.max(0, available))} is available. ` +
      (isFineTuning ? TRY_LORA : 'Choose a smaller network, or use a machine with more memory.'),
  );
}

/**
 * What makes a run fit, of the settings that were left open. `available` is in bytes.
 * `earlier` is what the run has used so far.
 */
export function planMemory(
  run: PlannedRun,
  available: number,
  earlier: Economies = { pieces: firstPieces(run) },
): Economies {
  const { network, settings, device } = run;
  const way = economiesFor(run, available, earlier);
  const needed = memoryOf(run, way);
  if (needed <= available || settings.train.steps === 0)
    return { pieces: way.pieces === 1 ? settings.train.pieces : way.pieces, recompute: way.recompute };

  const smaller = network instanceof Llama ? 'Lower data.window, choose' : 'Choose';
  const isFixed = settings.train.pieces !== undefined || settings.train.recompute === false;
  throw new UserError(
    `This run needs at least ${sizeText(needed)} of memory, and ${device.name} has ${sizeText(Math.max(0, available))} available. ` +
      (isFixed
        ? 'Leave out train.pieces and train.recompute, which are then chosen to fit.'
        : `A smaller train.batch_size cannot help. ${smaller} a smaller network, or use a device with more memory.`) +
      (run.isFromInit && network instanceof Llama && !network.lora ? ` ${TRY_LORA}` : ''),
  );
}
