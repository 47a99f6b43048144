// How `predict` prints a model's predictions, or writes them to a file.
import { UserError } from '@millrace/core';
import type { loadModel, OutputFile, PredictRequest, Recipe } from '@millrace/recipes';
import type { Lines } from './terminal.js';

export type Loaded<R> =
  R extends Recipe<infer Net, infer Settings, infer Request, infer Prediction>
    ? Awaited<ReturnType<typeof loadModel<Net, Settings, Request, Prediction>>>
    : never;

/** It also has those of the model's own flags that were given. */
export interface Request extends PredictRequest {
  readonly json?: boolean;
  readonly out?: OutputFile;
}

export interface Result {
  readonly json: object;
  readonly text: () => Lines;
}

export interface Presenter {
  /** Gives what is left to print, or text to print as it comes. */
  present(model: Loaded<Recipe>, request: Request): Promise<Result | AsyncIterable<string>>;
}

/** The one of `formats` that the file's name ends in. */
export function formatFor<Format>({ path }: OutputFile, formats: Readonly<Record<string, Format>>): Format {
  const ending = Object.keys(formats).find((known) => path.toLowerCase().endsWith(known));
  if (ending) return formats[ending];
  throw new UserError(`--out ${path}: the name must end in ${Object.keys(formats).join(', ')}.`);
}
