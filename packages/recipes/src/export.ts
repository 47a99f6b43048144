import { UserError } from '@millrace/core';
import { safetensorsPieces } from '@millrace/models/internal';
import { trainedRowsOf } from './held-out/history.js';
import { companionOf, encodeCompanion } from './held-out/rows-file.js';
import { SILENT } from './log.js';
import { claimOutput, filesRead } from './output-file.js';
import type { Recipe } from './recipe.js';
import { loadModel, type LoadOptions, planNetwork, weightsFor } from './weights/load.js';

/** The formats that Millrace does not read back. */
const ONE_WAY_FORMATS = ['onnx', 'parquet', 'gguf'];

export interface ExportOptions extends LoadOptions {
  /** `safetensors`, or one of the recipe's own. */
  readonly format: string;
  readonly out: string;
  /** The element type, for a format that has a choice. */
  readonly dtype?: string;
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
  const { format, out, dtype, replace, signal, log = SILENT } = options;
  const weights = await weightsFor(recipe, options);
  const formats: Recipe['exports'] = {
    ...recipe.exports,
    safetensors:
      recipe.exports.safetensors ??
      (({ state }) => ({
        [out]: safetensorsPieces(state.weights, { ...state.metadata, model: recipe.name }),
      })),
  };
  if (!Object.hasOwn(formats, format))
    throw new UserError(
      `--format ${format}: ${recipe.name} can be exported as ${Object.keys(formats).join(' or ')}.`,
    );
  const dtypes = recipe.dtypes?.[format] ?? ['f32'];
  if (dtype !== undefined && !dtypes.includes(dtype))
    throw new UserError(`--dtype ${dtype}: ${format} is written as ${dtypes.join(' or ')}.`);
  const files = await formats[format]({
    state: weights.state,
    settings: weights.checkpoint?.record.settings,
    out,
    log,
    dtype,
    plan: () => planNetwork(recipe, weights, { config: false, ...options }),
    async withNetwork(work) {
      const model = await loadModel(recipe, { config: false, ...options, weights, device: 'cpu' });
      try {
        return await work(model.network);
      } finally {
        model.dispose();
      }
    },
  });
  const paths = Object.keys(files);
  // The rows are recorded beside the export, so that `eval` and --init know what it has trained on.
  const rows = ONE_WAY_FORMATS.includes(format) ? undefined : await trainedRowsOf(weights, recipe, log);
  const weightsFile = paths.find((path) => path.endsWith('.safetensors')) ?? paths[0];
  async function* inputs(): AsyncGenerator<string> {
    yield* filesRead(weights.path);
    if (weights.adapted) yield* filesRead(weights.adapted.base.path);
  }
  const claim = { command: 'export', replace, inputs };
  const outputs = [];
  for (const path of paths) outputs.push(await claimOutput(path, claim));
  const companion = rows && (await claimOutput(companionOf(weightsFile), claim));
  for (const output of outputs) {
    const checksum = await output.write(files[output.path], signal);
    if (rows && output.path === weightsFile) await companion?.write(encodeCompanion(checksum, rows), signal);
  }
  return { steps: weights.state.step, files: paths, companion: companion?.path };
}
