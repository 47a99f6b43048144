import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UserError } from '@millrace/core';
import { writeDurably } from '@millrace/core/internal';
import { encodeSafetensors } from '@millrace/models';
import type { ModelEntry } from '../model-entry.js';
import { modelOf, openWeights } from '../open-weights.js';
import { printResult } from '../terminal.js';

export async function run(
  path: string,
  flags: { format: string; out: string; best?: boolean; json?: boolean },
): Promise<void> {
  const { format, out } = flags;
  const opened = await openWeights(path, flags.best);
  const entry = modelOf(opened);
  const formats: ModelEntry['exports'] = {
    ...entry.exports,
    safetensors: ({ weights }) => encodeSafetensors(weights, { model: entry.name }),
  };
  if (!Object.hasOwn(formats, format)) {
    throw new UserError(
      `--format ${format}: ${entry.name} can be exported as ${Object.keys(formats).join(' or ')}.`,
    );
  }
  const bytes = formats[format](opened.state, opened.checkpoint?.record.settings);
  await mkdir(dirname(out), { recursive: true });
  await writeDurably(out, bytes);
  printResult(flags, { out, format, steps: opened.state.step }, `Wrote ${out}.`);
}
