// Places rows that stand alone as they come: drops copies, and draws each one's split from the seed and its content.
import { randomFor, type Split } from '@millrace/core';
import { ROW_HASH_BITS, SPLITS } from '@millrace/core/internal';
import type { PartName, PartRecord } from './journal.js';
import { type Layout, ShardBuilder } from './part.js';
import type { RowEntry } from './reader.js';
import type { Shares } from './request.js';
import { NO_FORMAT, SeenRows } from './seen-rows.js';
import { EarlierWorkIsOutdated, type ShardWriter } from './shard-writer.js';
import type { PartContent, Placer } from './storage.js';

const [PART_GROUPS, PART_BYTES] = [4, 2 ** 24];
/** Odd, so that labels which equal their content do not cancel it. */
const LABEL_FACTOR = 0x9e3779b97f4a7c15n;

export interface DrawnLayout<Row> extends Layout<Row> {
  /** Hashes of what a model is shown and of what it must predict, and the size of both. */
  keysOf(row: Row): { readonly content: bigint; readonly labels?: bigint; readonly bytes: number };
  sourceOf(row: Row): string;
  /** Only held-out rows are remembered, so memory does not grow with the training data. */
  readonly keepsCopies?: boolean;
  /** Whether it is an altered copy of the row before it. It is only written if its content trains. */
  isAugmented?(row: Row): boolean;
  /** For the manifest. */
  about?(): unknown;
}

interface PlacedRow<Row> {
  readonly row: Row;
  readonly content: bigint;
  readonly hash: number;
  readonly bytes: number;
  split: Split;
}

/** From 0 to 1. It depends on nothing but the seed and the content, so copies fall together. */
export const drawOf = (content: bigint, { seed, val_share }: Shares): number =>
  val_share > 0 ? randomFor(seed, content.toString(36)).float() : 1;

/** Test inputs must come first, and then validation inputs. */
export class DrawnSplits<Row> implements Placer<Row> {
  readonly mostEntries: number;
  private readonly shares: Shares;
  private readonly seen = new SeenRows();
  private readonly filled = new Set<Split>();
  /** Rows wait here while the share has filled only one of its two splits. */
  private readonly waiting: PlacedRow<Row>[] = [];
  private part = { builders: new Map<Split, ShardBuilder<Row>>(), fingerprints: [] as bigint[], bytes: 0 };
  private hasTraining = false;
  private dropped: bigint | undefined;

  constructor(
    private readonly writer: ShardWriter,
    private readonly layout: DrawnLayout<Row>,
  ) {
    this.shares = writer.plan.shares;
    this.mostEntries = PART_GROUPS * layout.groupRows;
  }

  get isFull(): boolean | undefined {
    return this.waiting.length > 0 ? false : this.part.bytes >= PART_BYTES || undefined;
  }

  adopt(_: PartName, { fingerprints, shards }: PartRecord): void {
    this.seen.restore(fingerprints);
    for (const { split } of shards) this.filled.add(split);
    this.hasTraining = this.filled.has('train');
  }

  add({ row, split: given, original }: RowEntry<Row>): void {
    const { layout, shares, waiting, filled } = this;
    const keys = layout.keysOf(row);
    const labels = keys.labels ? BigInt.asUintN(64, keys.labels * LABEL_FACTOR) : 0n;
    const content = original?.content ?? keys.content;
    const split = given === 'train' && drawOf(content, shares) < shares.val_share ? 'val' : given;
    const before = this.seen.splitOf(content);
    if (layout.isAugmented?.(row)) {
      if (content === this.dropped || (before ?? split) !== split) return;
    } else {
      const detail = this.whyLeftOut(
        content,
        { given, split, before },
        original ?? { fingerprint: labels, format: NO_FORMAT },
      );
      this.dropped = detail ? content : undefined;
      if (detail) return this.writer.skip({ source: layout.sourceOf(row), reason: 'duplicate', detail });
      filled.add(split);
    }
    const hash = Number(BigInt.asUintN(ROW_HASH_BITS, keys.content ^ labels));
    this.writer.meet(hash);
    const placed = { row, content, hash, bytes: keys.bytes, split };
    if (given === 'train' && shares.val_share > 0 && !(filled.has('train') && filled.has('val'))) {
      waiting.push(placed);
    } else {
      if (waiting.length > 0) this.placeWaiting();
      this.place(placed);
    }
  }

  seal(): PartContent {
    const provisional = this.waiting.length > 0 || undefined;
    if (provisional) this.fillBothSplits();
    const { builders, fingerprints } = this.part;
    this.part = { builders: new Map(), fingerprints: [], bytes: 0 };
    return {
      shards: [...builders].map(([split, builder]) => builder.encode(split)),
      fingerprints,
      provisional,
    };
  }

  finish(): Promise<void> {
    this.writer.about = this.layout.about?.();
    return Promise.resolve();
  }

  private whyLeftOut(
    content: bigint,
    { given, split, before }: { given: Split; split: Split; before?: Split },
    original: NonNullable<RowEntry<Row>['original']>,
  ): string | undefined {
    if (before && before !== split) {
      if (SPLITS.indexOf(given) > SPLITS.indexOf(before)) throw new EarlierWorkIsOutdated();
      return `a copy of it is in the ${before} split`;
    }
    if (this.layout.keepsCopies) {
      // It may be among the training rows, which nobody remembers.
      if (given !== 'train' && this.hasTraining) throw new EarlierWorkIsOutdated();
      if (given === 'train') this.hasTraining = true;
      else if (!before) this.seen.add(content, original, split, this.part.fingerprints);
      return undefined;
    }
    const verdict = this.seen.add(content, original, split, this.part.fingerprints);
    return verdict === 'new'
      ? undefined
      : `it was given before${verdict === 'copy' ? '' : ' in another format'}`;
  }

  private place({ row, hash, bytes, split }: PlacedRow<Row>): void {
    const { part, layout } = this;
    if (split !== 'train' && layout.isAugmented?.(row)) return;
    const builder = part.builders.get(split) ?? new ShardBuilder(layout);
    part.builders.set(split, builder);
    builder.add(row, hash, bytes);
    part.bytes += bytes;
  }

  private placeWaiting(): void {
    for (const placed of this.waiting.splice(0)) this.place(placed);
  }

  /** In a set so small that the draws all fell one way, the content that came nearest goes the other. */
  private fillBothSplits(): void {
    const { waiting, shares } = this;
    const to = this.filled.has('train') ? 'val' : 'train';
    const distance = ({ content }: PlacedRow<Row>): number =>
      Math.abs(drawOf(content, shares) - shares.val_share);
    const nearest = waiting.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    const moved = waiting.filter(({ content }) => content === nearest.content);
    if (to === 'train' || moved.length < waiting.length) for (const placed of moved) placed.split = to;
    this.placeWaiting();
  }
}
