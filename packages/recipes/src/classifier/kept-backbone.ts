// A backbone is kept once with each run, and beside exported weights. Weights name it by its checksum.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type ShardSet, UserError } from '@millrace/core';
import {
  atPath,
  BACKBONE_ASSET,
  type BackboneEncoding,
  backboneFileName,
  backboneOf,
  partialPath,
  sha256,
  unlessThrown,
} from '@millrace/core/internal';
import type { Classifier } from '@millrace/models';
import { encodingIn } from '@millrace/models/internal';
import type { ExportJob, Files, Sources } from '../recipe.js';
import type { ClassifierSettings } from './settings.js';

export interface KeptBackbone {
  readonly path: string;
  readonly bytes: Uint8Array;
}

function keptIn(folder: string, backbone: BackboneEncoding): KeptBackbone | undefined {
  const path = join(folder, backboneFileName(backbone));
  const bytes = existsSync(path) ? readFileSync(path) : undefined;
  return bytes && sha256(bytes) === backbone.sha256 ? { path, bytes } : undefined;
}

async function keptWith(shards: ShardSet, backbone: BackboneEncoding): Promise<KeptBackbone | undefined> {
  const asset = shards.manifest.assets?.[BACKBONE_ASSET];
  if (asset?.sha256 !== backbone.sha256) return undefined;
  return { path: join(shards.folder, asset.path), bytes: (await shards.asset(BACKBONE_ASSET)) as Buffer };
}

/** From beside the weights, or from their run, or else from their data. */
async function findBackbone(
  backbone: BackboneEncoding,
  sources: Pick<Sources, 'weights' | 'shards'>,
): Promise<KeptBackbone> {
  const { path = '.', checkpoint } = sources.weights ?? {};
  const folder = checkpoint?.path ?? dirname(path);
  const run = join(folder, '..', '..');
  const kept = keptIn(run, backbone) ?? keptIn(folder, backbone);
  if (kept) return kept;
  const shards = await unlessThrown(UserError, sources.shards());
  const ofData = shards && (await keptWith(shards, backbone));
  if (ofData) return ofData;
  const home = existsSync(join(run, 'checkpoints')) ? run : folder;
  throw new UserError(
    `${path} needs its backbone, and ${join(home, backboneFileName(backbone))} is missing or damaged. ` +
      'Put it back from the run, or name the shard set that it was trained on with --data.',
  );
}

/** A function that puts the backbone of these shards into a run's folder, unless it is there whole. */
export async function backboneKeeper(
  { encoding }: Classifier,
  shards: ShardSet,
): Promise<((run: string) => void) | undefined> {
  const backbone = backboneOf(encoding);
  if (!backbone) return undefined;
  let bytes = (await keptWith(shards, backbone))?.bytes;
  return (run) => {
    const path = join(run, backboneFileName(backbone));
    try {
      if (!bytes || keptIn(run, backbone)) return;
      writeFileSync(partialPath(path), bytes, { flush: true });
      renameSync(partialPath(path), path);
    } catch (error) {
      throw atPath(error, path);
    } finally {
      bytes = undefined;
    }
  };
}

const finders = new WeakMap<Classifier, () => Promise<KeptBackbone>>();

/** Only a prediction or an export needs the file, so it is not looked for until then. */
export function rememberBackbone(network: Classifier, sources: Sources): void {
  const backbone = backboneOf(network.encoding);
  if (backbone) finders.set(network, () => findBackbone(backbone, sources));
}

export async function keptBackboneOf(network: Classifier): Promise<KeptBackbone | undefined> {
  return finders.get(network)?.();
}

/** The file to write beside exported weights, if they have a backbone and it is not there yet. */
export async function backboneBeside(job: ExportJob<Classifier, ClassifierSettings>): Promise<Files> {
  const backbone = backboneOf(encodingIn(job.state, job.out));
  if (!backbone || keptIn(dirname(job.out), backbone)) return {};
  const { bytes } = await findBackbone(backbone, (await job.plan()).sources);
  return { [join(dirname(job.out), backboneFileName(backbone))]: bytes };
}
