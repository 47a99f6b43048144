// The frozen weights under a LoRA run's adapters. A checkpoint says where they were, and a place is believed only if
// the weights there have the checksum that the adapters state.
import { constants, existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { copyFile, link, mkdir, open, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { publishDurably } from '@millrace/core/internal';
import { readWeightsFile, type Weights } from '@millrace/models';
import { checksumOfWeights, type LoraConfig, mergeAdapters, storedLora } from '@millrace/models/internal';
import { RECORD_FILE, WEIGHTS_FILE } from '@millrace/train/internal';
import { placesNear } from '../training/data-place.js';
import { notesOf } from '../training/earlier-run.js';
import type { OpenWeights } from './open.js';

export interface Adapted {
  readonly lora: LoraConfig;
  readonly adapters: Weights;
  readonly base: { readonly path: string; readonly weights: Weights };
}

/** What a user puts in a run's folder to say where its base is now. */
const POINTER = 'base';
const keptName = ({ base }: LoraConfig): string => `base-${base.slice(0, 12)}.safetensors`;

async function baseAt(path: string, lora: LoraConfig): Promise<Weights | string> {
  try {
    const { weights } = await readWeightsFile(path);
    return checksumOfWeights(weights) === lora.base ? weights : `${path} holds other weights now.`;
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}

/** Follows one link only. In Hugging Face's cache a file is itself a link, to a blob that has no config beside it. */
const targetOf = (path: string): string =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
    ? resolve(realpathSync(dirname(path)), readlinkSync(path))
    : path;

async function findBase(opened: OpenWeights, lora: LoraConfig): Promise<Adapted['base']> {
  const checkpoint = opened.checkpoint ?? opened.partOf;
  const isInRun = checkpoint && basename(dirname(resolve(checkpoint.path))) === 'checkpoints';
  const home = isInRun ? join(checkpoint.path, '..', '..') : (checkpoint?.path ?? dirname(opened.path));
  const { base, base_from_run } = notesOf(checkpoint);
  const places = [
    targetOf(join(home, POINTER)),
    join(home, keptName(lora)),
    ...(base && base_from_run
      ? [resolve(home, base_from_run), base, ...placesNear(resolve(home), base)]
      : []),
  ].filter((place) => existsSync(place));
  const problems: string[] = [];
  for (const path of new Set(places.map((place) => resolve(place)))) {
    const weights = await baseAt(path, lora);
    if (typeof weights !== 'string') return { path, weights };
    problems.push(weights);
  }
  const cause =
    problems.at(0) ?? (base ? `They were in ${base}, which is gone.` : 'It does not say where they are.');
  throw new UserError(
    `${opened.path} holds LoRA adapters, and needs the weights that they were trained over. ${cause} ` +
      `Put those weights, or a link to them, at ${join(home, POINTER)}.`,
  );
}

/** Gives adapters their base. `state` then has the merged weights, which are computed only if they are read. */
export async function withBase<Opened extends OpenWeights>(opened: Opened): Promise<Opened> {
  const { step, weights: adapters, metadata: all = {} } = opened.state;
  const lora = storedLora(all);
  if (!lora) return opened;
  const base = await findBase(opened, lora);
  const metadata = Object.fromEntries(Object.entries(all).filter(([key]) => key !== 'lora'));
  const weights = mergeAdapters(base.weights, adapters, lora);
  const state = { step, weights, metadata, optimizer: { updates: {}, tensors: new Map() } };
  return { ...opened, state, adapted: { lora, adapters, base } };
}

export interface BasePlace {
  readonly path: string;
  /** It is part of a run, which removes its old checkpoints. */
  readonly mayGo: boolean;
}

/** Of the base that a LoRA run has if it starts from, or resumes, these weights. */
export function basePlaceOf({ path, checkpoint, partOf, adapted }: OpenWeights): BasePlace {
  if (adapted) {
    const { base, lora } = adapted;
    const isInRun =
      basename(base.path) === keptName(lora) || existsSync(join(dirname(base.path), RECORD_FILE));
    return { path: base.path, mayGo: isInRun };
  }
  const folder = (checkpoint ?? partOf)?.path;
  return { path: folder ? join(folder, WEIGHTS_FILE) : path, mayGo: folder !== undefined };
}

function linkOrCopy(from: string, to: string): Promise<void> {
  return publishDurably(to, async (partial) => {
    await mkdir(dirname(to), { recursive: true });
    await rm(partial, { force: true });
    await link(realpathSync(from), partial).catch(() => copyFile(from, partial, constants.COPYFILE_FICLONE));
    const file = await open(partial);
    await file.sync().finally(() => file.close());
  });
}

/** What a run's checkpoints note of its base. One that may go is first linked or copied into the run, by rank 0. */
export async function keepBase(
  { path, mayGo }: BasePlace,
  lora: LoraConfig,
  run: string,
  rank: number,
): Promise<{ base: string; base_from_run: string }> {
  const place = mayGo ? join(run, keptName(lora)) : path;
  if (mayGo && rank === 0 && !existsSync(place)) await linkOrCopy(path, place);
  return { base: resolve(place), base_from_run: relative(run, place) || '.' };
}
