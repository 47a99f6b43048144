// One conversion into one folder, for any kind of row: takes rows and skips in order, commits them in parts,
// and publishes the manifest. A later conversion keeps the parts whose inputs have not changed.
import { type Manifest, type ShardFile, type Split, UserError } from '@millrace/core';
import { encodeParquet, sha256, SHARD_FORMAT, SPLITS, sum } from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';
import type { Origin } from '../inputs/items.js';
import type { InputFile } from '../inputs/list-files.js';
import { isFault, Skip, type Skipped } from '../skip.js';
import { type EarlierWork, findEarlierWork } from './earlier-work.js';
import { fingerprintOf } from '../fingerprint.js';
import { type PartName, type PartRecord, shardPath, shortHash, writeRecord } from './journal.js';
import { KeySet } from '../key-set.js';
import { OutputFolder } from './output-folder.js';

/** Each part is as large as all before it, within these bounds: a kill loses little, and files stay few. */
const [SMALLEST_PART, LARGEST_PART] = [2048, 65_536];
const GROUP_ROWS = 4096;
/** Rows wait as objects until there are this many, and then as Arrow columns. */
const BATCH_ROWS = 256;

export interface SourceFile extends InputFile {
  readonly split: Split;
  /** Changes when the file does. */
  readonly key: bigint;
}

export function asSource({ path, absolute, bytes, modified, within }: InputFile, split: Split): SourceFile {
  const key = fingerprintOf(`${split} ${bytes} ${modified} ${absolute}\0${within ?? ''}`);
  return { path, absolute, bytes, modified, within, split, key };
}

export interface RowKind<Row> {
  readonly name: string;
  toArrow(rows: readonly Row[]): RecordBatch;
  samplesIn(row: Row): number;
}

export interface ConversionPlan<Row> {
  readonly out: string;
  readonly kind: RowKind<Row>;
  readonly inputs: Manifest['inputs'];
  /** Everything but the inputs that decides the rows. */
  readonly settings: Manifest['settings'];
  readonly strict: boolean;
}

class Part<Row> {
  items = 0;
  readonly files: bigint[] = [];
  readonly fingerprints: bigint[] = [];
  readonly skipped: Skipped[] = [];
  readonly splits = new Map<Split, { waiting: Row[]; batches: RecordBatch[]; samples: number }>();
}

export class Conversion<Row> {
  readonly rows: Record<Split, number> = { train: 0, val: 0, test: 0 };
  readonly skipped: Record<string, number> = {};
  /** How many items an earlier conversion had done. */
  reused = 0;
  private items = 0;
  private firstSkipped: Skipped | undefined;
  private readonly root: string;
  private readonly parts: PartName[] = [];
  private readonly shards: ShardFile[] = [];
  private readonly seen = new KeySet();
  private partSizes: number[] = [];
  private part = new Part<Row>();
  private last: Origin<SourceFile> | undefined;

  private constructor(
    private readonly plan: ConversionPlan<Row>,
    private readonly folder: OutputFolder,
  ) {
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

  async start(files: readonly SourceFile[]): Promise<EarlierWork<SourceFile>> {
    const earlier = await findEarlierWork(this.plan.out, this.root, files, (name, record) => {
      this.adopt(name, record);
      this.reused += record.items;
      for (const key of record.fingerprints) this.seen.add(key);
      for (const shard of record.shards) this.rows[shard.split] += sum(shard.row_groups);
      for (const skipped of record.skipped) this.count(skipped);
    });
    this.partSizes = earlier.partSizes;
    await this.folder.hideManifest();
    return earlier;
  }

  /** Adds a row, unless one with its fingerprint came before. */
  add(row: Row & { source: string }, fingerprint: bigint, split: Split, origin?: Origin<SourceFile>): void {
    if (!this.seen.add(fingerprint)) {
      return this.skip({ source: row.source, reason: 'duplicate', detail: 'it was given before' }, origin);
    }
    this.advance(origin);
    const rows = this.part.splits.get(split) ?? { waiting: [], batches: [], samples: 0 };
    this.part.splits.set(split, rows);
    this.part.fingerprints.push(fingerprint);
    this.rows[split]++;
    rows.samples += this.plan.kind.samplesIn(row);
    if (rows.waiting.push(row) === BATCH_ROWS)
      rows.batches.push(this.plan.kind.toArrow(rows.waiting.splice(0)));
  }

  skip(skipped: Skipped, origin?: Origin<SourceFile>): void {
    this.count(skipped);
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
    const files = [];
    for (const [split, { waiting, batches, samples }] of part.splits) {
      if (waiting.length > 0) batches.push(this.plan.kind.toArrow(waiting));
      const { bytes, rowGroups } = encodeParquet(batches, GROUP_ROWS);
      files.push({
        bytes,
        shard: { split, bytes: bytes.length, sha256: sha256(bytes), row_groups: rowGroups, samples },
      });
    }
    const record: PartRecord = {
      items: part.items,
      files: BigUint64Array.from(part.files),
      partial: this.last && { file: BigUint64Array.of(this.last.file.key), done: (this.last.index ?? 0) + 1 },
      fingerprints: BigUint64Array.from(part.fingerprints),
      shards: files.map(({ shard }) => shard),
      skipped: part.skipped,
    };
    const name = await writeRecord(
      this.plan.out,
      this.parts.length,
      this.parts.at(-1)?.id ?? this.root,
      record,
    );
    for (const { shard, bytes } of files) await this.folder.writeShard(shardPath(name, shard.split), bytes);
    this.adopt(name, record);
    this.partSizes.shift();
    this.part = new Part();
  }

  /** Refuses if there are no rows, or none in a split that was given inputs. */
  async publish(): Promise<Manifest> {
    await this.commit(true);
    const { kind, inputs, settings } = this.plan;
    const empty = SPLITS.find((split) => inputs[split].length > 0 && this.rows[split] === 0);
    const hasNothing = sum(Object.values(this.rows)) === 0;
    if (hasNothing || empty) {
      const role = { train: 'training', val: 'validation', test: 'test' }[empty ?? 'train'];
      const lack = hasNothing ? `No usable ${kind.name} were found.` : `There is no ${role} data.`;
      throw new UserError(`${lack}${await this.describeSkipped()}`);
    }
    const manifest: Manifest = {
      ...SHARD_FORMAT,
      kind: kind.name,
      rows: this.rows,
      skipped: this.skipped,
      inputs,
      settings,
      last_part: this.parts[this.parts.length - 1].id,
      files: this.shards,
    };
    await this.folder.publish(manifest, this.parts);
    return manifest;
  }

  private async describeSkipped(): Promise<string> {
    if (!this.firstSkipped) return '';
    const counts = Object.entries(this.skipped).map(([reason, count]) => `${count} ${reason}`);
    const { source, detail } = this.firstSkipped;
    const list = await this.folder.listSkippedOnFailure(this.parts);
    return ` Skipped: ${counts.join(', ')}. The first is ${source}: ${detail}. All are listed in ${list}.`;
  }

  private adopt(name: PartName, record: PartRecord): void {
    this.parts.push(name);
    this.items += record.items;
    this.shards.push(...record.shards.map((shard) => ({ path: shardPath(name, shard.split), ...shard })));
  }

  private count(skipped: Skipped): void {
    const { source, reason, detail } = skipped;
    if (this.plan.strict && isFault(skipped)) {
      throw new UserError(`${new Skip(reason, detail).describe(source)} Without --strict it is skipped.`);
    }
    this.firstSkipped ??= skipped;
    this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
  }

  private advance(origin?: Origin<SourceFile>): void {
    if (this.last && this.last.file !== origin?.file) this.finishFile();
    this.last = origin;
    this.part.items++;
  }

  private finishFile(): void {
    if (this.last) this.part.files.push(this.last.file.key);
    this.last = undefined;
  }
}
