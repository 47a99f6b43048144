import { UserError } from '@millrace/core';
import { encodeSafetensors } from '@millrace/models';
import { companionFor } from './held-out/history.js';
import { SILENT } from './log.js';
import { claimOutput, filesRead } from './output-file.js';
import type { Recipe } from './recipe.js';
import { loadModel, type LoadOptions, weightsFor } from './weights/load.js';

export interface ExportOptions extends LoadOptions {
  /** `safetensors`, or one of the recipe's own. */
  readonly format: string;
  readonly out: string;
  /** Allows replacing a file that an export did not write. */
  readonly replace?: boolean;
  readonly signal?: AbortSignal;
}

export interface Exported {
  readonly steps: number;
  readonly files: readonly string[];
  /** The record of the rows that the weights have trained on, if one was written beside them. */
  readonly companion?: string;
}

/** Writes weights for another tool. All the files are checked before any is written. */
export async function exportWeights(recipe: Recipe, options: ExportOptions): Promise<Exported> {
  const { format, out, replace, signal, log = SILENT } = options;
  const weights = await weightsFor(recipe, options);
  const formats: Recipe['exports'] = {
    ...recipe.exports,
    safetensors: ({ state }) => ({
      [out]: encodeSafetensors(state.weights, { ...state.metadata, model: recipe.name }),
    }),
  };
  if (!Object.hasOwn(formats, format))
    throw new UserError(
      `--format ${format}: ${recipe.name} can be exported as ${Object.keys(formats).join(' or ')}.`,
    );
  const files = await formats[format]({
    state: weights.state,
    settings: weights.checkpoint?.record.settings,
    out,
    log,
    async withNetwork(work) {
      const model = await loadModel(recipe, { config: false, ...options, weights, device: 'cpu' });
      try {
        return await work(model.network);
      } finally {
        model.dispose();
      }
    },
  });
  const companion = await companionFor(weights, recipe, format, files, log);
  const all = { ...files, ...companion };
  const claim = { command: 'export', replace, inputs: () => filesRead(weights.path) };
  const outputs = [];
  for (const file of Object.keys(all)) outputs.push(await claimOutput(file, claim));
  for (const output of outputs) await output.write(all[output.path], signal);
  return { steps: weights.state.step, files: Object.keys(files), companion: Object.keys(companion).at(0) };
}
