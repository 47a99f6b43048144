// The one writer of shard sets. It commits a reader's entries in parts, takes over the parts of an earlier conversion
// whose inputs have not changed, and publishes the manifest. A kind's placer says which rows go where.
import type { Manifest, ShardFile, Split } from '@millrace/core';
import { mergeSketches, SHARD_FORMAT, sha256, sketchOf, SPLITS, sum } from '@millrace/core/internal';
import type { Skipped } from '../skip.js';
import { type EarlierWork, findEarlierWork } from './earlier-work.js';
import { type PartName, type PartRecord, shardPath, writeRecord } from './journal.js';
import type { OutputFolder } from './output-folder.js';
import { encodeShard, type ShardContent } from './part.js';
import type { Entry, Position, Unit } from './reader.js';
import type { Shares } from './request.js';
import { SkipCounts, type Tolerance } from './skip-counts.js';
import type { PartContent, Placer } from './storage.js';

/** Each part is as large as all before it, from this size on: a kill loses little, and files stay few. */
const SMALLEST_PART = 2048;
const MOST_SKIPS_HELD = 16_384;

/** Thrown where the work that was taken over turns out not to fit the new inputs. */
export class EarlierWorkIsOutdated extends Error {}

export interface WriterPlan extends Tolerance {
  /** Where the chain of parts starts. */
  readonly root: string;
  readonly settings: Manifest['settings'];
  readonly shares: Shares;
}

export class ShardWriter {
  /** Goes into the manifest. */
  about: unknown;
  /** What the first row has fixed for all others, such as their widths. Each part records it. */
  shape: unknown;
  /** How many entries the parts hold. */
  entries = 0;
  private assets: Manifest['assets'];
  private readonly parts: PartName[] = [];
  private readonly shards: ShardFile[] = [];
  private readonly sketches = { train: sketchOf([]), val: sketchOf([]), test: sketchOf([]) };
  private readonly skips: SkipCounts;
  /** A survey finds these each time, so no part records them. */
  private readonly surveyed: Skipped[] = [];
  private open = { entries: 0, units: [] as bigint[], skipped: [] as Skipped[] };
  private last: Position = {};
  private partSizes: number[] = [];
  /** A sample of the earlier set's rows, until one of them shows that a stream brings the same data. */
  private rowsToMeet: Set<number> | undefined;

  constructor(
    readonly folder: OutputFolder,
    readonly plan: WriterPlan,
    surveyed: readonly Skipped[],
  ) {
    this.skips = new SkipCounts(plan);
    for (const skipped of surveyed) if (this.skips.add(skipped)) this.surveyed.push(skipped);
    if (folder.earlier && !folder.intent.given && !folder.intent.replace)
      this.rowsToMeet = new Set(Object.values(folder.earlier.sketches).flatMap(({ smallest }) => smallest));
  }

  /** Takes over what still stands of the work on `units`. */
  async start<Row>(placer: Placer<Row>, units?: Iterable<Unit>): Promise<EarlierWork<Unit>> {
    const { folder, plan } = this;
    const earlier = await findEarlierWork(folder, plan.root, units, async (name, record) => {
      if ((await placer.canAdopt?.(name)) === false) return false;
      placer.adopt?.(name, record);
      this.shape = record.shape;
      this.append(name, record);
      for (const skipped of record.skipped) this.skips.add(skipped);
      return true;
    });
    this.partSizes = earlier.partSizes;
    if (!this.parts.some(({ id }) => id === folder.earlier?.last_part)) await folder.refuseIfInUse();
    return earlier;
  }

  /** Whether `commit` must come before this entry. */
  isCommitDue<Row>({ isFull, mostEntries = Infinity }: Placer<Row>, { unit, index }: Position): boolean {
    const { open, last, partSizes } = this;
    if (isFull === false || (unit && unit === last.unit && index === last.index)) return false;
    if (partSizes.length > 0) return open.entries >= partSizes[0];
    const usual = Math.min(Math.max(this.entries, SMALLEST_PART), mostEntries);
    return isFull ?? (open.entries >= usual || open.skipped.length >= MOST_SKIPS_HELD);
  }

  add<Row>(placer: Placer<Row>, entry: Entry<Row>): void {
    this.moveTo(entry);
    this.open.entries++;
    if ('skipped' in entry) this.skip(entry.skipped);
    else placer.add(entry);
  }

  skip(skipped: Skipped): void {
    if (this.skips.add(skipped)) this.open.skipped.push(skipped);
  }

  /** Takes each row's hash, as the manifest's sketches have it. */
  meet(hash: number): void {
    if (this.rowsToMeet?.has(hash)) this.rowsToMeet = undefined;
  }

  /** `next` is the entry that follows the part, if any does. */
  async commit<Row>(placer: Placer<Row>, next: Position = {}): Promise<void> {
    if (next.unit !== this.last.unit) this.moveTo({});
    if (this.open.entries === 0) return;
    const name = await this.record(placer.seal?.() ?? {});
    placer.sealed?.(name);
    this.partSizes.shift();
  }

  /** For rows that were gathered: writes one Parquet file, which is held in memory meanwhile. */
  async write(split: Split, content: ShardContent): Promise<void> {
    const shard = encodeShard(split, content);
    this.meet(shard.shard.sketch.sum);
    await this.record({ shards: [shard] }, true);
  }

  /** Lists the files that are written so far split by split, each split's in their order. */
  groupBySplit(): void {
    this.shards.sort((a, b) => SPLITS.indexOf(a.split) - SPLITS.indexOf(b.split));
  }

  async asset(name: string, bytes: Uint8Array): Promise<void> {
    const checksum = sha256(bytes);
    const path = `assets/${checksum.slice(0, 12)}-${name}`;
    this.assets = { ...this.assets, [name]: { path, sha256: checksum } };
    await this.folder.writeShard(path, bytes);
  }

  /** Moves a long list of skips out of memory, while gathered rows are placed. */
  async flushSkips(): Promise<void> {
    if (this.open.skipped.length >= MOST_SKIPS_HELD) await this.record({}, true);
  }

  async publish(): Promise<Manifest> {
    if (this.open.skipped.length > 0 || this.parts.length === 0) await this.record({}, true);
    const { folder, shards, parts, about, assets } = this;
    const { kind, given } = folder.intent;
    const rowsIn = (split: Split): number =>
      sum(shards.flatMap((file) => (file.split === split ? file.row_groups : [])));
    const manifest: Manifest = {
      ...SHARD_FORMAT,
      kind,
      rows: { train: rowsIn('train'), val: rowsIn('val'), test: rowsIn('test') },
      skipped: this.skips.counts,
      inputs: given?.inputs ?? { train: [], val: [], test: [] },
      settings: this.plan.settings,
      ...(about !== undefined && { about }),
      ...(assets && { assets }),
      last_part: parts[parts.length - 1].id,
      files: shards,
      sketches: this.sketches,
    };
    const skipped = { surveyed: this.surveyed, parts };
    await folder.requireRows(manifest, skipped, this.skips.first);
    if (this.rowsToMeet) await folder.refuseOtherData();
    await folder.publish(manifest, skipped);
    return manifest;
  }

  private moveTo({ unit, index }: Position): void {
    if (this.last.unit && this.last.unit !== unit) this.open.units.push(this.last.unit.key);
    this.last = { unit, index };
  }

  private async record(
    { shards = [], fingerprints = [], provisional }: PartContent,
    final?: true,
  ): Promise<PartName> {
    const { open, last, folder } = this;
    const record: PartRecord = {
      items: open.entries,
      files: BigUint64Array.from(open.units),
      partial: last.unit && { file: BigUint64Array.of(last.unit.key), done: (last.index ?? 0) + 1 },
      fingerprints: BigUint64Array.from(fingerprints),
      provisional,
      final,
      shape: this.shape,
      shards: shards.map(({ shard }) => shard),
      skipped: open.skipped,
    };
    this.open = { entries: 0, units: [], skipped: [] };
    const name = await writeRecord(folder.path, this.plan.root, this.parts, record);
    for (const { shard, bytes } of shards) await folder.writeShard(shardPath(name, shard.split), bytes);
    this.append(name, record);
    return name;
  }

  private append(name: PartName, record: PartRecord): void {
    this.parts.push(name);
    this.entries += record.items;
    for (const { sketch, ...shard } of record.shards) {
      this.shards.push({ path: shardPath(name, shard.split), ...shard });
      this.sketches[shard.split] = mergeSketches([this.sketches[shard.split], sketch]);
    }
  }
}
