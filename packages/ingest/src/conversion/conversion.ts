// One conversion into one folder, for any kind of row that stands alone: takes rows and skips in order, drops copies,
// splits by content, commits in parts, and publishes the manifest. A later conversion keeps the parts whose inputs
// have not changed, and ends with the rows and splits that a new folder would get.
import { type Manifest, randomFor, type ShardFile, type Split } from '@millrace/core';
import { mergeSketches, SHARD_FORMAT, sketchOf, SPLITS, sum } from '@millrace/core/internal';
import { keyOf } from '../fingerprint.js';
import type { Origin } from '../inputs/items.js';
import type { Skipped } from '../skip.js';
import { type EarlierWork, findEarlierWork } from './earlier-work.js';
import { type PartName, type PartRecord, rootOf, shardPath, writeRecord } from './journal.js';
import { type Intent, OutputFolder } from './output-folder.js';
import { Part, rowHashOf, type RowKind } from './part.js';
import { type Original, SeenRows } from './seen-rows.js';
import { SkipTally, type Tolerance } from './skip-tally.js';
import type { SourceFile } from './sources.js';

/** Each part is as large as all before it, within these bounds: a kill loses little, and files stay few. */
const [SMALLEST_PART, LARGEST_PART] = [2048, 16_384];

export interface ConversionPlan<Row> extends Omit<Intent, 'kind'>, Tolerance {
  readonly kind: RowKind<Row>;
  /** Everything but the inputs that decides the rows. */
  readonly settings: Manifest['settings'] & { readonly val_share: number; readonly seed: number };
}

/** Thrown where a held-out input holds a row that the reused work has elsewhere. */
class EarlierWorkIsOutdated extends Error {}

interface PlacedRow<Row> {
  readonly row: Row;
  readonly content: bigint;
  split: Split;
}

export class Conversion<Row> {
  /** How many items an earlier conversion had done. */
  reused = 0;
  private readonly rows: Record<Split, number> = { train: 0, val: 0, test: 0 };
  private items = 0;
  private readonly skips: SkipTally;
  private readonly root: string;
  private readonly parts: PartName[] = [];
  private readonly shards: ShardFile[] = [];
  private readonly sketches = { train: sketchOf([]), val: sketchOf([]), test: sketchOf([]) };
  private readonly seen = new SeenRows();
  /** Rows wait here while the share has filled only one of its two splits. */
  private readonly waiting: PlacedRow<Row>[] = [];
  /** A sample of the earlier set's rows, until one of them shows that a stream brings the same data. */
  private rowsToMeet: Set<number> | undefined;
  private partSizes: number[] = [];
  private part: Part<Row>;
  private last: Origin<SourceFile> | undefined;

  private constructor(
    private readonly plan: ConversionPlan<Row>,
    private readonly folder: OutputFolder,
    private readonly mayReuse: boolean,
  ) {
    this.part = new Part(plan.kind);
    this.skips = new SkipTally(plan);
    this.root = rootOf(plan.kind.name, plan.settings);
    if (folder.earlier && !plan.given && !plan.replace)
      this.rowsToMeet = new Set(Object.values(folder.earlier.sketches).flatMap(({ smallest }) => smallest));
  }

  /** Runs `work` with the folder locked, and again from the start if it turns out that no earlier work can stay. */
  static async *run<Row, Event>(
    plan: ConversionPlan<Row>,
    work: (conversion: Conversion<Row>) => AsyncGenerator<Event, Event | undefined>,
  ): AsyncGenerator<Event> {
    const folder = await OutputFolder.open({ ...plan, kind: plan.kind.name });
    // What an interrupted conversion of files has done is kept for the next one.
    let keepsWork = plan.given !== undefined;
    let result: Event | undefined;
    try {
      try {
        result = yield* work(new Conversion(plan, folder, true));
      } catch (error) {
        if (!(error instanceof EarlierWorkIsOutdated)) throw error;
        result = yield* work(new Conversion(plan, folder, false));
      }
    } catch (error) {
      // After a failure it is kept only where there is no set to go back to.
      keepsWork &&= !folder.earlier;
      throw error;
    } finally {
      await (keepsWork ? Promise.resolve() : folder.tidy()).finally(() => folder.close());
    }
    if (result) yield result;
  }

  async start(files: Iterable<SourceFile>): Promise<EarlierWork<SourceFile>> {
    const { folder, root } = this;
    const earlier = this.mayReuse
      ? await findEarlierWork(folder, root, files, (name, record) => {
          this.adopt(name, record);
          this.reused += record.items;
          this.seen.restore(record.fingerprints);
          for (const shard of record.shards) this.rows[shard.split] += sum(shard.row_groups);
          for (const skipped of record.skipped) this.skips.add(skipped);
        })
      : { begun: new Map<bigint, number>(), partSizes: [] };
    this.partSizes = earlier.partSizes;
    if (!this.parts.some(({ id }) => id === folder.earlier?.last_part)) await folder.refuseIfInUse();
    return earlier;
  }

  /** Adds a row, unless it is a copy. Test inputs must come first, and then validation inputs. */
  add(row: Row & { source: string }, original: Original, origin?: Origin<SourceFile>): void {
    const content = keyOf(this.plan.kind.contentOf(row));
    const [given, before] = [origin?.file.split ?? 'train', this.seen.splitOf(content)];
    const split = given === 'train' && this.drawOf(content) < this.plan.settings.val_share ? 'val' : given;
    const leaveOut = (detail: string): void =>
      this.skip({ source: row.source, reason: 'duplicate', detail }, origin);
    if (before && before !== split) {
      if (SPLITS.indexOf(given) > SPLITS.indexOf(before)) throw new EarlierWorkIsOutdated();
      return leaveOut(`it is among the ${before} inputs, and stays held out`);
    }
    const verdict = this.seen.add(content, original, split, this.part.fingerprints);
    if (verdict !== 'new')
      return leaveOut(`it was given before${verdict === 'copy' ? '' : ' in another format'}`);
    if (this.rowsToMeet?.has(rowHashOf(content))) this.rowsToMeet = undefined;
    this.advance(origin);
    this.rows[split]++;
    if (given === 'train' && this.lacksSplit) {
      this.waiting.push({ row, content, split });
    } else {
      if (this.waiting.length > 0) this.placeWaiting();
      this.part.add(row, content, split);
    }
  }

  skip(skipped: Skipped, origin?: Origin<SourceFile>): void {
    this.skips.add(skipped);
    this.advance(origin);
    this.part.skipped.push(skipped);
  }

  /** True when `commit` is due. */
  get isPartFull(): boolean {
    const usual = Math.min(Math.max(this.items, SMALLEST_PART), LARGEST_PART);
    return this.waiting.length === 0 && this.part.items >= (this.partSizes.at(0) ?? usual);
  }

  /** `isFinal`: nothing more will come, so the last archive is finished. */
  async commit(isFinal = false): Promise<void> {
    const { part, last } = this;
    if (last && (isFinal || last.index === undefined)) this.finishFile();
    const provisional = this.waiting.length > 0 || undefined;
    if (provisional) this.fillBothSplits();
    if (part.items === 0 && part.files.length === 0) return;
    const files = part.encode();
    const record: PartRecord = {
      items: part.items,
      files: BigUint64Array.from(part.files),
      partial: this.last && { file: BigUint64Array.of(this.last.file.key), done: (this.last.index ?? 0) + 1 },
      fingerprints: BigUint64Array.from(part.fingerprints),
      provisional,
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
    const { kind, settings, given } = this.plan;
    const inputs = given?.inputs ?? { train: [], val: [], test: [] };
    const [{ rows }, { counts: skipped, first }] = [this, this.skips];
    await this.folder.requireRows({ kind: kind.name, rows, inputs, skipped }, this.parts, first);
    if (this.rowsToMeet) await this.folder.refuseOtherData();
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

  /** From 0 to 1. It depends on nothing but the seed and the content, so copies fall together. */
  private drawOf(content: bigint): number {
    const { seed, val_share: share } = this.plan.settings;
    return share > 0 ? randomFor(seed, content.toString(36)).float() : 1;
  }

  private get lacksSplit(): boolean {
    return this.plan.settings.val_share > 0 && (this.rows.train === 0 || this.rows.val === 0);
  }

  private placeWaiting(): void {
    for (const { row, content, split } of this.waiting.splice(0)) this.part.add(row, content, split);
  }

  /** In a set so small that the draws all fell one way, the content that came nearest goes the other. */
  private fillBothSplits(): void {
    const { waiting, rows } = this;
    const [from, to] = rows.train === 0 ? (['val', 'train'] as const) : (['train', 'val'] as const);
    const distance = ({ content }: PlacedRow<Row>): number =>
      Math.abs(this.drawOf(content) - this.plan.settings.val_share);
    const nearest = waiting.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    const moved = waiting.filter(({ content }) => content === nearest.content);
    if (to === 'train' || moved.length < waiting.length) {
      for (const placed of moved) placed.split = to;
      rows[from] -= moved.length;
      rows[to] += moved.length;
    }
    this.placeWaiting();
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
