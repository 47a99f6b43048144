import { modelOf, openWeights, withNetwork } from '../open-weights.js';
import { chosenLayers, type SettingsFlags } from '../settings/gather.js';
import { printEither } from '../terminal.js';

export async function run(
  path: string,
  inputs: string[],
  flags: SettingsFlags & { best?: boolean; json?: boolean },
): Promise<void> {
  const opened = await openWeights(path, flags.best);
  const entry = modelOf(opened);
  const { layers, original } = await chosenLayers(entry, flags);
  // An original tool's config names the device that it trains on, which a prediction does not need.
  if (original && flags.device === undefined) layers.push({ origin: path, settings: { device: null } });
  const { json, text } = await withNetwork(opened, layers, (network, settings) =>
    entry.predict(network, inputs, settings),
  );
  printEither(flags, json, text);
}
