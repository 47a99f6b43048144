// The layers of settings that a caller gives.
import { UserError } from '@millrace/core';
import type { Recipe, OriginalConfig } from '../recipe.js';
import { type Log, SILENT } from '../log.js';
import { readConfigFile } from './config-file.js';
import { type Layer, layerOfPairs } from './layers.js';

/** Later ones win. */
export interface SettingsOptions {
  readonly preset?: string;
  /** A file of settings. With `false`, the model's environment variable is not consulted either. */
  readonly config?: string | false;
  /** With the keys of a config file. */
  readonly settings?: object;
  /** Each is `key=value`, as after --set. */
  readonly set?: readonly string[];
  readonly seed?: number;
  readonly steps?: number;
  /** The setting `lora.enabled`, of a Llama. */
  readonly lora?: boolean;
  readonly device?: string;
  readonly threads?: number;
}

export async function chosenLayers(
  recipe: Recipe,
  options: SettingsOptions,
  log: Log = SILENT,
): Promise<{ layers: Layer[]; original?: OriginalConfig }> {
  const { preset, seed, steps, lora, device, threads } = options;
  const layers: Layer[] = [];
  if (preset !== undefined) {
    if (!Object.hasOwn(recipe.presets, preset)) {
      throw new UserError(
        `--preset ${preset}: ${recipe.name} has the presets ${Object.keys(recipe.presets).join(', ')}.`,
      );
    }
    layers.push({ origin: `--preset ${preset}`, settings: recipe.presets[preset] });
  }
  const path = options.config ?? (recipe.configVariable && process.env[recipe.configVariable]);
  let original: OriginalConfig | undefined;
  if (path) {
    if (options.config === undefined) log.info(`Using ${path}, which ${recipe.configVariable} names.`);
    const tree = await readConfigFile(path);
    original = recipe.readOriginalConfig?.(tree, path);
    layers.push({ origin: path, settings: original?.settings ?? tree });
  }
  layers.push({ origin: 'settings', settings: options.settings ?? {} }, layerOfPairs(options.set), {
    origin: 'the flags',
    settings: { seed, device, threads, train: { steps }, lora: { enabled: lora } },
  });
  return { layers, original };
}
