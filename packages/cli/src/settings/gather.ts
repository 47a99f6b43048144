// The layers that a command's flags stand for.
import { UserError } from '@millrace/core';
import type { ModelEntry, OriginalConfig } from '../model-entry.js';
import { say } from '../terminal.js';
import { readConfigFile } from './config-file.js';
import { type Layer, layerOfPairs } from './layers.js';

export interface SettingsFlags {
  readonly preset?: string;
  /** With `false`, the model's environment variable is not consulted either. */
  readonly config?: string | false;
  readonly set?: string[];
  readonly seed?: number;
  readonly steps?: number;
  readonly device?: string;
  readonly threads?: number;
}

export async function chosenLayers(
  entry: ModelEntry,
  flags: SettingsFlags,
): Promise<{ layers: Layer[]; original?: OriginalConfig }> {
  const { preset, seed, steps, device, threads } = flags;
  const layers: Layer[] = [];
  if (preset !== undefined) {
    if (!Object.hasOwn(entry.presets, preset)) {
      throw new UserError(
        `--preset ${preset}: ${entry.name} has the presets ${Object.keys(entry.presets).join(', ')}.`,
      );
    }
    layers.push({ origin: `--preset ${preset}`, settings: entry.presets[preset] });
  }
  const path = flags.config ?? (entry.configVariable && process.env[entry.configVariable]);
  let original: OriginalConfig | undefined;
  if (path) {
    if (flags.config === undefined) say(`Using ${path}, which ${entry.configVariable} names.`);
    const tree = await readConfigFile(path);
    original = entry.readOriginalConfig?.(tree, path);
    layers.push({ origin: path, settings: original?.settings ?? tree });
  }
  layers.push(layerOfPairs(flags.set), {
    origin: 'the flags',
    settings: { seed, device, threads, train: { steps } },
  });
  return { layers, original };
}
