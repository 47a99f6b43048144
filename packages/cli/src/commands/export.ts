import { UserError } from '@millrace/core';
import { encodeSafetensors } from '@millrace/models';
import { companionFor } from '../held-out/history.js';
import type { ModelEntry } from '../model-entry.js';
import { claimOutput, filesOfWeights } from '../output-file.js';
import { printResult } from '../terminal.js';
import { type NetworkFlags, withModel, withNetwork } from '../weights/network.js';
import { openWeights } from '../weights/open.js';

export async function run(
  path: string,
  flags: NetworkFlags & {
    format: string;
    out: string;
    replace?: boolean;
    last?: boolean;
    best?: boolean;
    json?: boolean;
  },
): Promise<void> {
  const { format, out } = flags;
  const known = await withModel(await openWeights(path, flags));
  const { entry } = known;
  const formats: ModelEntry['exports'] = {
    ...entry.exports,
    safetensors: ({ state }) => ({
      [out]: encodeSafetensors(state.weights, { ...state.metadata, model: entry.name }),
    }),
  };
  if (!Object.hasOwn(formats, format)) {
    throw new UserError(
      `--format ${format}: ${entry.name} can be exported as ${Object.keys(formats).join(' or ')}.`,
    );
  }
  const files = await formats[format]({
    state: known.state,
    settings: known.checkpoint?.record.settings,
    out,
    withNetwork: (work) => withNetwork(known, { config: false, ...flags, device: 'cpu' }, work),
  });
  const written = Object.keys(files);
  const all = { ...files, ...(await companionFor(known, entry, format, files)) };
  const claim = { command: 'export', replace: flags.replace, inputs: () => filesOfWeights(path) };
  // All are checked before any is written.
  const outputs = [];
  for (const file of Object.keys(all)) outputs.push(await claimOutput(file, claim));
  for (const output of outputs) await output.write(all[output.path]);
  printResult(
    flags,
    { out, format, steps: known.state.step, files: written },
    `Wrote ${Object.keys(all).join(', ')}.`,
  );
}
