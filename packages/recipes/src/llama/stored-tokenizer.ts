import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import { MANIFEST_FILE } from '@millrace/core/internal';
import { type Tokenizer, tokenizerOfMetadata } from '@millrace/ingest';

/** That of a run, a checkpoint or a weights file. `undefined` if `path` is none of these. */
export async function tokenizerOfWeights(path: string): Promise<Tokenizer | undefined> {
  const isWeightsFile = path.endsWith('.safetensors');
  const holds = (name: string): boolean => existsSync(join(path, name));
  // The packages that open weights are slow to load.
  if (!isWeightsFile && (!statSync(path).isDirectory() || holds('tokenizer.json') || holds(MANIFEST_FILE)))
    return undefined;
  const { isRun, RECORD_FILE } = await import('@millrace/train/internal');
  if (!isWeightsFile && !isRun(path) && !holds(RECORD_FILE)) return undefined;
  const { openStored } = await import('../weights/open.js');
  const tokenizer = await tokenizerOfMetadata((await openStored(path, { last: true })).state.metadata);
  if (tokenizer) return tokenizer;
  throw new UserError(`${path} has no tokenizer stored with its weights. Name the tokenizer's own file.`);
}
