// A conversion that makes a whole shard set in one go, for kinds whose rows depend on all of the input (a
// vocabulary, a graph's split, a column's scale). It is all or nothing, and is not repeated while the inputs and
// settings stay the same.
import { type Manifest, openShards, type ShardFile, type Split, UserError } from '@millrace/core';
import {
  asBuffer,
  encodeParquet,
  SHARD_FORMAT,
  sha256,
  sketchOf,
  SPLITS,
  sum,
} from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';
import { acceptedDamage, blameDamage } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import {
  listParts,
  type PartName,
  type PartRecord,
  partsOf,
  rootOf,
  shardPath,
  writeRecord,
} from './journal.js';
import { OutputFolder } from './output-folder.js';
import { type ConvertEvent, type ConvertOptions, inputsOf } from './request.js';
import { SkipTally } from './skip-tally.js';
import type { SourceFile } from './sources.js';

const MOST_SKIPS_HELD = 10_000;

export interface ShardSetPlan {
  readonly kind: string;
  readonly options: ConvertOptions;
  /** From `listSources`. */
  readonly files: readonly SourceFile[];
  /** Everything else that decides the rows. For a file that is not among `files`, give its checksum. */
  readonly settings: Manifest['settings'];
}

export interface ShardContent {
  readonly batches: readonly RecordBatch[];
  /** All that a model can see of the rows. A run knows its data by their hash. */
  readonly content: readonly ArrayBufferView[];
  readonly groupRows: number;
  /** In the model's unit. The number of rows, unless given. */
  readonly samples?: number;
}

export class ShardWriter {
  /** Goes into the manifest. */
  about: unknown;
  readonly rows: Record<Split, number> = { train: 0, val: 0, test: 0 };
  private readonly skips: SkipTally;
  private readonly unrecorded: Skipped[] = [];
  private readonly damaged = new Set<string>();
  private readonly assets: NonNullable<Manifest['assets']> = {};
  private readonly parts: PartName[] = [];
  private readonly shards: ShardFile[] = [];

  constructor(
    private readonly plan: ShardSetPlan,
    private readonly root: string,
    private readonly folder: OutputFolder,
  ) {
    this.skips = new SkipTally(plan.options);
  }

  /** Writes one Parquet file. It is held in memory meanwhile, so keep it to a few tens of megabytes. */
  async write(split: Split, { batches, content, groupRows, samples }: ShardContent): Promise<void> {
    const rows = sum(batches.map((batch) => batch.numRows));
    if (rows === 0) return;
    const { bytes, rowGroups } = encodeParquet(batches, groupRows);
    const shard = {
      split,
      bytes: bytes.length,
      sha256: sha256(bytes),
      content: sha256(content.map((view) => sha256(asBuffer(view))).join()),
      row_groups: rowGroups,
      samples: samples ?? rows,
    };
    const path = shardPath(await this.record([{ ...shard, sketch: sketchOf([]) }]), split);
    await this.folder.writeShard(path, bytes);
    this.shards.push({ path, ...shard });
    this.rows[split] += rows;
  }

  /** Lists the files that are written so far split by split, each split's in their order. */
  groupBySplit(): void {
    this.shards.sort((a, b) => SPLITS.indexOf(a.split) - SPLITS.indexOf(b.split));
  }

  async asset(name: string, bytes: Uint8Array): Promise<void> {
    const checksum = sha256(bytes);
    this.assets[name] = { path: `assets/${checksum.slice(0, 12)}-${name}`, sha256: checksum };
    await this.folder.writeShard(this.assets[name].path, bytes);
  }

  skip(skipped: Skipped): void {
    if (skipped.reason === 'damaged') {
      // It is listed before any reading, and a reader may come upon it again.
      if (this.damaged.has(skipped.source)) return;
      this.damaged.add(skipped.source);
    }
    this.skips.add(skipped);
    this.unrecorded.push(skipped);
  }

  /** Moves a long list of skips out of memory. */
  async spill(): Promise<void> {
    if (this.unrecorded.length >= MOST_SKIPS_HELD) await this.record([]);
  }

  async publish(): Promise<Manifest> {
    const { kind, options, settings } = this.plan;
    const { rows, shards, about, assets } = this;
    const { counts: skipped, first } = this.skips;
    const last = await this.record([]);
    const inputs = inputsOf(options);
    await this.folder.requireRows({ kind, rows, inputs, skipped }, this.parts, first);
    // A whole file stands for one row, which is enough to tell files that were added from files that changed.
    const sketchFor = (split: Split): Manifest['sketches'][Split] =>
      sketchOf(
        shards.flatMap((shard) => (shard.split === split ? parseInt(shard.content.slice(0, 12), 16) : [])),
      );
    const sketches = Object.fromEntries(
      SPLITS.map((split) => [split, sketchFor(split)]),
    ) as Manifest['sketches'];
    const manifest = {
      ...SHARD_FORMAT,
      kind,
      rows,
      skipped,
      inputs,
      settings,
      about,
      assets,
      last_part: last.id,
      files: shards,
      sketches,
    };
    await this.folder.publish(manifest, this.parts);
    return manifest;
  }

  private async record(shards: PartRecord['shards']): Promise<PartName> {
    const none = new BigUint64Array();
    const record = { items: 0, files: none, fingerprints: none, shards, skipped: this.unrecorded.splice(0) };
    const name = await writeRecord(this.folder.path, this.root, this.parts, record);
    this.parts.push(name);
    return name;
  }
}

/** The set in `out`, if it is whole and its journal starts at `root`. */
async function unchangedSet(out: string, root: string): Promise<Manifest | undefined> {
  try {
    const shards = await openShards(out);
    const isFromRoot = partsOf(shards.manifest, await listParts(out)).has(root);
    if (!isFromRoot || 'unreadable' in shards.manifest.skipped) return undefined;
    await shards.verify();
    return shards.manifest;
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/**
 * Runs `fill`, passes on the progress that it yields, and publishes the set. If it fails or the consumer stops,
 * which takes effect at its next yield, the folder's earlier set is left as it was.
 */
export async function* writeShardSet(
  plan: ShardSetPlan,
  fill: (writer: ShardWriter) => AsyncIterable<{ readonly items: number; readonly bytes: number }>,
): AsyncGenerator<ConvertEvent> {
  const { kind, options, files, settings } = plan;
  const keys = files.map(({ key }) => key.toString(36));
  const root = rootOf(kind, settings, options.strict ?? false, options.acceptDamaged ?? false, keys);
  const totalBytes = sum(files.map(({ bytes }) => bytes));
  const filesOf = (wanted: Split): SourceFile[] => files.filter(({ split }) => split === wanted);
  const given = {
    inputs: inputsOf(options),
    files: { train: filesOf('train'), val: filesOf('val'), test: filesOf('test') },
  };
  const folder = await OutputFolder.open({ out: options.out, kind, replace: options.replace, given });
  let done: ConvertEvent;
  try {
    const earlier = await unchangedSet(options.out, root);
    if (earlier) {
      done = { type: 'done', manifest: earlier, converted: 0, reused: files.length };
    } else {
      await folder.refuseIfInUse();
      const writer = new ShardWriter(plan, root, folder);
      for (const file of files)
        for (const skipped of (await acceptedDamage(file))?.skipped ?? []) writer.skip(skipped);
      for await (const progress of fill(writer)) {
        await writer.spill();
        yield { type: 'progress', ...progress, totalBytes };
      }
      done = { type: 'done', manifest: await writer.publish(), converted: files.length, reused: 0 };
    }
  } catch (error) {
    if (error instanceof UserError) await blameDamage(files, error.message);
    throw error;
  } finally {
    await folder.tidy().finally(() => folder.close());
  }
  yield done;
}
