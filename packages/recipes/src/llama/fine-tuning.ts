// The batch, rate and length of a run that starts from trained weights. They follow from the network and the data, and
// not from the machine: a batch that is too large for it is taken in pieces.
import type { ShardSet } from '@millrace/core';
import { usableWindows } from '@millrace/eval/internal';
import type { Llama } from '@millrace/models';
import type { Log } from '../log.js';
import { count, counted } from '../numbers.js';
import { clamp } from '../settings/auto.js';
import { describeLora } from './lora.js';
import type { LlamaSettings } from './settings.js';

const [STEP_TOKENS, SMALL_STEP_TOKENS, VALIDATION_TOKENS] = [4096, 512, 8192];
/** On little data, more and smaller steps learn far more for the same work. */
const [STEPS_PER_EPOCH, LEAST_STEPS_PER_EPOCH] = [160, 32];
/** Three epochs, but more of little data and fewer of much. */
const [EPOCHS, MOST_EPOCHS] = [3, 10];
const [LEAST_STEPS, REPEATED_STEPS, MOST_STEPS] = [100, 2000, 20_000];
/** Adam moves each weight by about the rate, so a wider layer's output moves further. Adapters start from nothing. */
const [RATE_TIMES_WIDTH, LORA_FACTOR] = [0.05, 10];
const [HIGHEST_RATE, HIGHEST_LORA_RATE] = [1e-3, 3e-3];
/** Ten validations of a fiftieth of the steps each, with no backward pass, are about a tenth of the run. */
const [STEPS_PER_VAL_STEP, MOST_VAL_STEPS] = [50, 20];

export function batchFor(window: number, rows: number): number {
  const usual = clamp(rows / STEPS_PER_EPOCH, SMALL_STEP_TOKENS / window, STEP_TOKENS / window);
  return Math.max(1, Math.floor(Math.min(usual, rows / LEAST_STEPS_PER_EPOCH)));
}

function rateFor({ config, lora }: Llama): number {
  const rate = RATE_TIMES_WIDTH / config.dim;
  return Number(
    (lora ? Math.min(HIGHEST_LORA_RATE, LORA_FACTOR * rate) : Math.min(HIGHEST_RATE, rate)).toPrecision(1),
  );
}

export async function fineTuneLlama(
  network: Llama,
  shards: ShardSet,
  choose: (settings: object) => LlamaSettings,
  log: Log,
): Promise<void> {
  const { window, config, lora } = network;
  const { rows } = await usableWindows(network, shards, 'train');
  const { train, optimizer } = choose({
    train: { batch_size: batchFor(window, rows) },
    optimizer: { lr: rateFor(network) },
  });
  const perEpoch = Math.ceil(Math.ceil(rows / train.batch_size) / train.accumulate);
  const usual = clamp(
    EPOCHS * perEpoch,
    Math.min(LEAST_STEPS, MOST_EPOCHS * perEpoch),
    Math.max(REPEATED_STEPS, perEpoch),
  );
  const { steps = Infinity, epochs = Infinity } = choose(
    train.epochs === undefined ? { train: { steps: Math.min(MOST_STEPS, usual) } } : {},
  ).train;
  const length = Math.min(steps, epochs * perEpoch);
  const enough = Math.ceil(VALIDATION_TOKENS / (train.batch_size * window));
  choose({
    train: { val_steps: Math.max(enough, Math.min(MOST_VAL_STEPS, Math.floor(length / STEPS_PER_VAL_STEP))) },
  });

  const context = window < config.max_seq_len ? ` (the context stays ${count(config.max_seq_len)})` : '';
  const extent = Number.isFinite(length)
    ? `, for ${counted(length, 'step')} (an epoch has ${count(perEpoch)})`
    : '';
  log.info(
    `Fine-tuning with a window of ${count(window)} tokens${context}, ${counted(train.batch_size * train.accumulate, 'window')} a step and ` +
      `a rate of ${optimizer.lr.toExponential()}${extent}.`,
  );
  if (lora) log.info(describeLora(lora, network));
}
