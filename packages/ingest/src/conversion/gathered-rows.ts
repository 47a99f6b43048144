// For kinds whose splits depend on all their rows. The rows wait on disk, a file for each part, and are placed when the
// last has come. Those files go once the set is published. What stays is a list of where each row's values went, from
// which a later conversion gets them back out of the shards, without reading their inputs.
import { existsSync, renameSync, rmSync } from 'node:fs';
import { openShards, type ShardSet, type Split } from '@millrace/core';
import { asBuffer, SPLITS, sum } from '@millrace/core/internal';
import { appendBlock, blocksIn } from './block-file.js';
import { type PartName, pendingPath, PLACEMENTS, placementsPath } from './journal.js';
import { EarlierWorkIsOutdated, type ShardWriter } from './shard-writer.js';
import type { PartContent } from './storage.js';

const [BLOCK_ROWS, BLOCK_BYTES] = [2048, 2 ** 20];
/** Each part is as large as all before it, within these bounds. */
const [SMALLEST_PART, LARGEST_PART] = [2 ** 20, 2 ** 27];

const ARRAYS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
/** The bulk of a row: its pixels or its ids. */
export type Values = Uint8Array | Uint16Array | Uint32Array;
const NO_VALUES = new Uint8Array();

interface Head<Facts> {
  readonly rows: Facts[];
  /** How many values each has. Below 0 where they could not be had back, as the row was left out. */
  readonly lengths: number[];
  readonly width: keyof typeof ARRAYS;
}

interface Placements<Facts> extends Head<Facts> {
  readonly part: string;
  /** [rows, splits]: how many of its values went to each, in that order. */
  readonly counts: Uint32Array;
}

export interface GatheredBlock<Facts> {
  readonly rows: readonly Facts[];
  readonly lengths: readonly number[];
  valuesOf(row: number): Values;
  /** Says that the row's next `count` values were written to `split`. */
  place(row: number, split: Split, count: number): void;
}

/** A function that gives a split's next `count` values. */
function cursorIn(groups: AsyncIterator<Values>): (count: number) => Promise<Values[]> {
  let held: Values = NO_VALUES;
  return async (count) => {
    const taken: Values[] = [];
    for (let left = count; left > 0;) {
      if (held.length === 0) held = (await groups.next()).value as Values;
      const piece = held.subarray(0, left);
      taken.push(piece);
      [held, left] = [held.subarray(piece.length), left - piece.length];
    }
    return taken;
  };
}

export abstract class GatheredRows<Facts> {
  private readonly parts: string[] = [];
  private block = { rows: [] as Facts[], lengths: [] as number[], values: [] as Values[], bytes: 0 };
  private readonly bytes = { part: 0, before: 0 };
  private restoring: AsyncGenerator<string> | undefined;

  constructor(protected readonly writer: ShardWriter) {
    for (const name of ['open', PLACEMENTS]) rmSync(this.pathOf(name), { force: true });
  }

  /** A split's values in order, as they were gathered. Without it, rows are not had back from a published set. */
  protected storedValues?(shards: ShardSet, split: Split): AsyncIterator<Values>;

  /** Sees each row that is taken over from an earlier conversion. */
  protected onAdopted?(facts: Facts): void;

  /** Bounds what a kill loses of rows that have little bulk. */
  readonly mostEntries = 2 ** 18;

  get isFull(): true | undefined {
    return this.bytes.part >= Math.min(Math.max(this.bytes.before, SMALLEST_PART), LARGEST_PART) || undefined;
  }

  seal(): PartContent {
    this.flush('open');
    [this.bytes.before, this.bytes.part] = [this.bytes.before + this.bytes.part, 0];
    return {};
  }

  sealed({ id }: Pick<PartName, 'id'>): void {
    renameSync(this.pathOf('open'), this.pathOf(id));
    this.parts.push(id);
  }

  async canAdopt({ id }: PartName): Promise<boolean> {
    try {
      if (existsSync(this.pathOf(id)))
        return Array.from(blocksIn(this.pathOf(id), { verify: true }), Boolean).length > 0;
      this.restoring ??= this.restore();
      for (let next; !(next = await this.restoring.next()).done;) if (next.value === id) return true;
    } catch {
      // Whatever is wrong with the earlier work, the inputs can be read again.
      this.take();
      rmSync(this.pathOf('restored'), { force: true });
    }
    return false;
  }

  adopt({ id }: PartName): void {
    this.parts.push(id);
    if (this.onAdopted)
      for (const { head } of blocksIn<Head<Facts>>(this.pathOf(id)))
        for (const row of head.rows) this.onAdopted(row);
  }

  close(): void {
    void this.restoring?.return(undefined);
  }

  protected gather(facts: Facts, values: Values = NO_VALUES): void {
    const { block } = this;
    block.lengths.push(values.length);
    block.values.push(values);
    block.bytes += values.byteLength;
    this.bytes.part += values.byteLength;
    if (block.rows.push(facts) >= BLOCK_ROWS || block.bytes >= BLOCK_BYTES) this.flush('open');
  }

  /** All the rows in order. `isPlacing` is for the one pass that writes them. */
  protected *blocks({ isPlacing = false } = {}): Generator<GatheredBlock<Facts>> {
    for (const part of this.parts) {
      for (const block of blocksIn<Head<Facts>>(this.pathOf(part))) {
        const { rows, lengths, width } = block.head;
        const [counts, starts] = [new Uint32Array(rows.length * SPLITS.length), [0]];
        for (const length of lengths) starts.push(starts[starts.length - 1] + Math.max(0, length));
        let all: Values | undefined;
        yield {
          rows,
          lengths,
          valuesOf(row) {
            if (lengths[row] < 0) throw new EarlierWorkIsOutdated();
            if (lengths[row] === 0) return NO_VALUES;
            return (all ??= new ARRAYS[width](block.body().buffer)).subarray(starts[row], starts[row + 1]);
          },
          place: (row, split, count) => void (counts[row * SPLITS.length + SPLITS.indexOf(split)] += count),
        };
        if (isPlacing && this.storedValues)
          appendBlock(this.pathOf(PLACEMENTS), { ...block.head, part, counts });
      }
    }
  }

  private pathOf(name: string): string {
    return pendingPath(this.writer.folder.path, name === PLACEMENTS ? name : `gathered/${name}`);
  }

  private take(): typeof this.block {
    const { block } = this;
    this.block = { rows: [], lengths: [], values: [], bytes: 0 };
    return block;
  }

  private flush(name: string): void {
    const { rows, lengths, values } = this.take();
    const width = values.reduce<number>(
      (widest, some) => Math.max(widest, some.BYTES_PER_ELEMENT),
      1,
    ) as keyof typeof ARRAYS;
    const all = new ARRAYS[width](sum(values.map(({ length }) => length)));
    for (let i = 0, at = 0; i < values.length; at += values[i++].length) all.set(values[i], at);
    appendBlock(this.pathOf(name), { rows, lengths, width }, asBuffer(all));
  }

  /** Makes the files of the published set's parts again, and yields the id of each. */
  private async *restore(): AsyncGenerator<string> {
    const { path: out, earlier } = this.writer.folder;
    if (!earlier || !this.storedValues) return;
    const shards = await openShards(out);
    const cursors = SPLITS.map((split) =>
      cursorIn(this.storedValues?.(shards, split) as AsyncIterator<Values>),
    );
    rmSync(this.pathOf('restored'), { force: true });
    let part: string | undefined;
    const publish = (id: string): string => (renameSync(this.pathOf('restored'), this.pathOf(id)), id);
    for (const { head } of blocksIn<Placements<Facts>>(placementsPath(out, earlier), { verify: true })) {
      if (part && part !== head.part) yield publish(part);
      part = head.part;
      for (const [row, length] of head.lengths.entries()) {
        const counts = head.counts.subarray(row * SPLITS.length, (row + 1) * SPLITS.length);
        for (const [split, count] of counts.entries())
          if (count > 0) this.block.values.push(...(await cursors[split](count)));
        this.block.lengths.push(sum([...counts]) === length ? length : -Math.abs(length));
      }
      this.block.rows = head.rows;
      this.flush('restored');
    }
    if (part) yield publish(part);
  }
}
