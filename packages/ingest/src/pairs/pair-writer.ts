// Gathers pairs into row groups and files, split by split.
import type { Split } from '@millrace/core';
import {
  fixedLists,
  numbers,
  type PairWidths,
  rowsPerBlock,
  SIDES,
  SPLITS,
  texts,
} from '@millrace/core/internal';
import { RecordBatch } from 'apache-arrow';
import type { ShardWriter } from '../conversion/shard-writer.js';

const GROUPS_PER_FILE = 4;

const groupRowsOf = ({ source, target }: PairWidths): number => rowsPerBlock(source + target);

export interface Pair {
  readonly source: Float32Array;
  readonly target: Float32Array;
  /** The source's file, or the image. */
  readonly origin: string;
  /** The row in that file, or which jittered copy of the image it is; 0 is the image itself. */
  readonly index: number;
}

export class PairWriter {
  /** Those of the first pair. */
  widths: PairWidths | undefined;
  private readonly waiting: Record<Split, Pair[]> = { train: [], val: [], test: [] };

  constructor(private readonly writer: ShardWriter) {}

  async add(split: Split, pair: Pair): Promise<void> {
    const widths = (this.widths ??= { source: pair.source.length, target: pair.target.length });
    // A copy, as a view would keep its whole block in memory until a sparse split's file is full.
    const kept = { ...pair, source: pair.source.slice(), target: pair.target.slice() };
    if (this.waiting[split].push(kept) >= GROUPS_PER_FILE * groupRowsOf(widths)) await this.flush(split);
  }

  async finish(): Promise<void> {
    for (const split of SPLITS) await this.flush(split);
  }

  private async flush(split: Split): Promise<void> {
    const pairs = this.waiting[split].splice(0);
    const { widths } = this;
    if (!widths || pairs.length === 0) return;
    const [source, target] = SIDES.map((side) => {
      const values = new Float32Array(pairs.length * widths[side]);
      pairs.forEach((pair, row) => values.set(pair[side], row * widths[side]));
      return values;
    });
    const batch = new RecordBatch({
      source: fixedLists(source, widths.source),
      target: fixedLists(target, widths.target),
      origin: texts(pairs.map(({ origin }) => origin)),
      index: numbers(Int32Array.from(pairs, ({ index }) => index)),
    });
    await this.writer.write(split, {
      batches: [batch],
      content: [source, target],
      groupRows: groupRowsOf(widths),
    });
  }
}
