// One conversion into one folder, for any kind of row: takes rows and skips in order, commits them in parts,
// and publishes the manifest. A later conversion keeps the parts whose inputs have not changed.
import type { Manifest, ShardFile, Split } from '@millrace/core';
import { mergeSketches, SHARD_FORMAT, sketchOf, sum } from '@millrace/core/internal';
import type { Origin } from '../inputs/items.js';
import type { Skipped } from '../skip.js';
import { type EarlierWork, findEarlierWork } from './earlier-work.js';
import { type PartName, type PartRecord, shardPath, shortHash, writeRecord } from './journal.js';
import { KeySet } from '../key-set.js';
import { OutputFolder } from './output-folder.js';
import { Part, type RowKind } from './part.js';
import { SkipTally } from './skip-tally.js';
import type { SourceFile } from './sources.js';

/** Each part is as large as all before it, within these bounds: a kill loses little, and files stay few. */
const [SMALLEST_PART, LARGEST_PART] = [2048, 16_384];

export interface ConversionPlan<Row> {
  readonly out: string;
  readonly kind: RowKind<Row>;
  readonly inputs: Manifest['inputs'];
  /** Everything but the inputs that decides the rows. */
  readonly settings: Manifest['settings'];
  readonly strict: boolean;
}

export interface Identity {
  /** The row's fingerprint, and then any other key by which later rows may know it. */
  readonly keys: readonly bigint[];
  /** The keys that the row would have in other formats. */
  readonly twins?: readonly bigint[];
}

export class Conversion<Row> {
  readonly rows: Record<Split, number> = { train: 0, val: 0, test: 0 };
  /** How many items an earlier conversion had done. */
  reused = 0;
  private items = 0;
  private readonly skips: SkipTally;
  private readonly root: string;
  private readonly parts: PartName[] = [];
  private readonly shards: ShardFile[] = [];
  private readonly sketches = { train: sketchOf([]), val: sketchOf([]), test: sketchOf([]) };
  private readonly seen = new KeySet();
  private partSizes: number[] = [];
  private part: Part<Row>;
  private last: Origin<SourceFile> | undefined;

  private constructor(
    private readonly plan: ConversionPlan<Row>,
    private readonly folder: OutputFolder,
  ) {
    this.part = new Part(plan.kind);
    this.skips = new SkipTally(plan.strict);
    this.root = shortHash(JSON.stringify([SHARD_FORMAT, plan.kind.name, plan.settings]));
  }

  /** Runs `work` with the folder locked. If it fails on bad input, the folder's earlier shard set is put back. */
  static async *run<Row, Event>(
    plan: ConversionPlan<Row>,
    work: (conversion: Conversion<Row>) => AsyncIterable<Event>,
  ): AsyncGenerator<Event> {
    const folder = await OutputFolder.open(plan.out);
    try {
      yield* work(new Conversion(plan, folder));
    } catch (error) {
      await folder.restore();
      throw error;
    } finally {
      folder.close();
    }
  }

  async start(files: Iterable<SourceFile>): Promise<EarlierWork<SourceFile>> {
    const earlier = await findEarlierWork(this.plan.out, this.root, files, (name, record) => {
      this.adopt(name, record);
      this.reused += record.items;
      for (const key of record.fingerprints) this.seen.add(key);
      for (const shard of record.shards) this.rows[shard.split] += sum(shard.row_groups);
      for (const skipped of record.skipped) this.skips.add(skipped);
    });
    this.partSizes = earlier.partSizes;
    await this.folder.hideManifest();
    return earlier;
  }

  /** Adds a row, unless it came before. */
  add(
    row: Row & { source: string },
    { keys, twins }: Identity,
    split: Split,
    origin?: Origin<SourceFile>,
  ): void {
    const isSeen = (key: bigint): boolean => this.seen.has(key);
    const isTwin = twins?.some(isSeen);
    if (isTwin || !this.seen.add(keys[0])) {
      const advice =
        origin && origin.file.split !== 'train' && this.reused > 0
          ? ' and keeps its split; a new --out would hold it out'
          : '';
      return this.skip(
        {
          source: row.source,
          reason: 'duplicate',
          detail: `it was given before${isTwin ? ' in another format' : ''}${advice}`,
        },
        origin,
      );
    }
    this.advance(origin);
    for (const key of keys) this.seen.add(key);
    this.part.add(row, keys, split);
    this.rows[split]++;
  }

  skip(skipped: Skipped, origin?: Origin<SourceFile>): void {
    this.skips.add(skipped);
    this.advance(origin);
    this.part.skipped.push(skipped);
  }

  /** True when `commit` is due. */
  get isPartFull(): boolean {
    const usual = Math.min(Math.max(this.items, SMALLEST_PART), LARGEST_PART);
    return this.part.items >= (this.partSizes.at(0) ?? usual);
  }

  /** `isFinal`: nothing more will come, so the last archive is finished. */
  async commit(isFinal = false): Promise<void> {
    const { part, last } = this;
    if (last && (isFinal || last.index === undefined)) this.finishFile();
    if (part.items === 0 && part.files.length === 0) return;
    const files = part.encode();
    const record: PartRecord = {
      items: part.items,
      files: BigUint64Array.from(part.files),
      partial: this.last && { file: BigUint64Array.of(this.last.file.key), done: (this.last.index ?? 0) + 1 },
      fingerprints: BigUint64Array.from(part.fingerprints),
      shards: files.map(({ shard }) => shard),
      skipped: part.skipped,
    };
    const name = await writeRecord(this.plan.out, this.root, this.parts, record);
    for (const { shard, bytes } of files) await this.folder.writeShard(shardPath(name, shard.split), bytes);
    this.adopt(name, record);
    this.partSizes.shift();
    this.part = new Part(this.plan.kind);
  }

  async publish(): Promise<Manifest> {
    await this.commit(true);
    const { kind, inputs, settings } = this.plan;
    const [{ rows }, { counts: skipped, first }] = [this, this.skips];
    await this.folder.requireRows({ kind: kind.name, rows, inputs, skipped }, this.parts, first);
    const manifest: Manifest = {
      ...SHARD_FORMAT,
      kind: kind.name,
      rows,
      skipped,
      inputs,
      settings,
      last_part: this.parts[this.parts.length - 1].id,
      files: this.shards,
      sketches: this.sketches,
    };
    await this.folder.publish(manifest, this.parts);
    return manifest;
  }

  private adopt(name: PartName, record: PartRecord): void {
    this.parts.push(name);
    this.items += record.items;
    for (const { sketch, ...shard } of record.shards) {
      this.shards.push({ path: shardPath(name, shard.split), ...shard });
      this.sketches[shard.split] = mergeSketches([this.sketches[shard.split], sketch]);
    }
  }

  private advance(origin?: Origin<SourceFile>): void {
    if (this.last && this.last.file !== origin?.file) this.finishFile();
    this.last = origin;
  }

  private finishFile(): void {
    if (this.last) this.part.files.push(this.last.file.key);
    this.last = undefined;
  }
}
