// All that comes before the trainer: settings, device, data and network. The weights that were read for it are
// not part of the result, so that their memory is free again during the run.
import { type Ranks, type ShardSet } from '@millrace/core';
import { Llama } from '@millrace/models';
import type { Device } from '@millrace/tensor';
import { describeRows } from '../conversion/convert.js';
import { type RunRows, rowsOfRun } from '../held-out/run-rows.js';
import type { Recipe, Network } from '../recipe.js';
import type { CommonSettings } from '../settings/schema.js';
import { openDevice } from '../devices/select.js';
import type { Log } from '../log.js';
import { basePlaceOf, keepBase } from '../weights/base.js';
import { giveWeights } from '../weights/give.js';
import { findData } from './data.js';
import { dataOfRun } from './data-place.js';
import type { Notes } from './earlier-run.js';
import { type Economies, hostMemory, planMemory, statedMemory } from './memory-check.js';
import { planRun, type RunPlan, type RunOptions } from './plan.js';
import { givenBatchSize, stepFlops } from './step-flops.js';

interface Started extends Omit<RunPlan, 'init' | 'resumed'> {
  /** With the `auto` ones still open. */
  readonly given: CommonSettings;
  readonly device: Device;
  readonly shards: ShardSet;
  readonly rows: RunRows;
  readonly model: Network;
  /** Gives the loop's settings with what makes a batch fit in memory, or refuses them. */
  readonly fitInMemory: (settings: CommonSettings) => CommonSettings['train'];
  readonly isFromInit: boolean;
  /** Where a LoRA run's base is. Call it last before training, as it may put the base into the run's folder. */
  readonly noteBase: () => Promise<Partial<Notes>>;
  /** Disposes of the network, and lets conversions replace the shards again. */
  readonly close: () => void;
}

export async function startRun(
  recipe: Recipe,
  options: RunOptions,
  ranks: Ranks,
  signal: AbortSignal,
  log: Log,
): Promise<Started> {
  const { init, resumed, ...plan } = await planRun(recipe, options, log);
  const isFromInit = init !== undefined;
  let given = plan.layers.parse(recipe.schema);

  const placeNetwork = await openDevice(given, log, ranks);
  const remembered = options.data === undefined && resumed ? await dataOfRun(resumed.checkpoint) : undefined;
  const from = { given: options.data, original: plan.original, remembered };
  const { shards, mark } = await findData(recipe, given, from, ranks, signal, log);
  let model: Network | undefined;
  function close(): void {
    model?.dispose();
    mark.release();
  }
  try {
    model = await recipe.create(given, {
      weights: resumed ?? init,
      shards: () => Promise.resolve(shards),
      purpose: resumed ? 'resume' : 'train',
      onlyPredicts: false,
      log,
      signal,
    });
    if (init) {
      giveWeights(model, init);
      const origin = init.path;
      function choose(settings: object): CommonSettings {
        plan.layers.fill({ origin, settings });
        return (given = plan.layers.parse(recipe.schema));
      }
      await recipe.fineTune?.(model, shards, choose, log);
    }
    const [lora, weights] = [model instanceof Llama ? model.lora : undefined, resumed ?? init];
    const place = lora && weights && basePlaceOf(weights);
    const noteBase = async (): Promise<Partial<Notes>> =>
      place ? keepBase(place, lora, plan.out, ranks.rank) : {};
    const flops = stepFlops(model, 'train', givenBatchSize(plan.layers, given));
    const { device, described } = await placeNetwork(model, flops);
    log.info(`${recipe.name} on ${describeRows(shards.manifest)}; ${described}.`);
    const run = {
      network: model,
      device,
      samples: shards.split('train').samples,
      ranks: ranks.size,
      isFromInit,
    };
    const available = Math.min(...(await ranks.all(statedMemory() ?? device.memory ?? hostMemory())));
    const earlier = resumed?.checkpoint.record.settings.train;
    const economies = (settings: CommonSettings): Economies =>
      planMemory({ ...run, settings }, available, earlier);
    function fitInMemory(settings: CommonSettings): CommonSettings['train'] {
      const chosen = economies(settings);
      if (chosen.pieces !== settings.train.pieces)
        log.info(`Each batch is taken in ${chosen.pieces} pieces, so that it fits in memory.`);
      if (chosen.recompute !== settings.train.recompute)
        log.info('Activations are computed again in the backward pass, so that they fit in memory.');
      return { ...settings.train, ...chosen };
    }
    // Before the training rows are read through, which may take minutes.
    if (!plan.layers.isAuto('train.batch_size')) economies(given);
    const rows = await rowsOfRun(recipe, model, shards, { ...plan, init, resumed }, ranks, signal, log);
    return { ...plan, given, device, shards, rows, model, fitInMemory, noteBase, isFromInit, close };
  } catch (error) {
    close();
    throw error;
  }
}
