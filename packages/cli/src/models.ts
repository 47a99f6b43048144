import { UserError } from '@millrace/core';
import { grp } from './grp/entry.js';
import type { ModelEntry } from './model-entry.js';

export const MODELS: readonly ModelEntry[] = [grp];

export function modelNamed(name: string): ModelEntry {
  const entry = MODELS.find((model) => model.name === name);
  if (entry) return entry;
  throw new UserError(
    `"${name}" is not a model. Choose from: ${MODELS.map((model) => model.name).join(', ')}.`,
  );
}
