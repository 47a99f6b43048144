// Places labelled examples, which are a table's rows or images: each class gives its share to validation.
import type { Split } from '@millrace/core';
import { SPLITS, texts } from '@millrace/core/internal';
import { type Data, RecordBatch } from 'apache-arrow';
import { GatheredRows, type Values } from '../conversion/gathered-rows.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { type SplitRule, StratifiedSplit } from './stratified-split.js';

/** Row groups are small so that a window of them mixes well, even where the input is sorted by class. */
const [SHARD_BYTES, GROUP_BYTES] = [2 ** 23, 2 ** 19];
/** About what a row's source and label take while they wait. */
const ROW_OVERHEAD = 128;

export interface Example<Value> {
  readonly source: string;
  readonly label: string;
  readonly value: Value;
}

/** With the split of its input. */
type Gathered<Kept> = Example<Kept> & { readonly split: Split };

/** The bytes of a column, for the hash of a shard's content. */
function buffersOf(data: Data): ArrayBufferView[] {
  const own = [data.valueOffsets, data.values] as (ArrayBufferView | undefined)[];
  return [...own.filter((view) => view !== undefined), ...data.children.flatMap(buffersOf)];
}

/** `Kept` is what waits of a value, beside its bulk. */
export abstract class GatheredExamples<Value, Kept> extends GatheredRows<Gathered<Kept>> {
  protected readonly splits: StratifiedSplit;

  constructor(writer: ShardWriter) {
    super(writer);
    this.splits = new StratifiedSplit(writer.plan.shares);
  }

  protected abstract restored(kept: Kept, bulk: Values): Value;
  protected abstract bytesOf(value: Value): number;
  protected abstract columnsOf(values: Value[]): Record<string, Data>;
  protected abstract learn(example: Example<Value>, split: Split): void;

  /**
   * Writes the examples, without those that copy one which an input holds out in another split. Returns how many.
   * `twin` is what such an example shares with that one, for the skip list.
   */
  protected async *writeAll(rule?: SplitRule, twin = 'a copy of it'): AsyncGenerator<void, number> {
    const { writer } = this;
    const splitAt = this.splits.decide(rule);
    const isDrawn = (split: Split): boolean => split === 'val' && writer.plan.shares.val_share > 0;
    const waiting = SPLITS.map(() => ({ examples: [] as Example<Value>[], bytes: 0 }));
    const flush = async (split: Split): Promise<void> => {
      const [{ examples, bytes }] = waiting.splice(SPLITS.indexOf(split), 1, { examples: [], bytes: 0 });
      if (examples.length === 0) return;
      const seen = {
        label: texts(examples.map(({ label }) => label)),
        ...this.columnsOf(examples.map(({ value }) => value)),
      };
      await writer.write(split, {
        batches: [new RecordBatch({ source: texts(examples.map(({ source }) => source)), ...seen })],
        content: Object.values(seen).flatMap(buffersOf),
        groupRows: Math.ceil((examples.length * GROUP_BYTES) / bytes),
      });
    };
    let index = 0;
    for (const block of this.blocks({ isPlacing: true })) {
      for (const [row, { source, label, value: kept, split: given }] of block.rows.entries()) {
        const split = splitAt(index++);
        if (split !== given && !isDrawn(split)) {
          writer.skip({ source, reason: 'duplicate', detail: `${twin} is in the ${split} split` });
          continue;
        }
        const example = { source, label, value: this.restored(kept, block.valuesOf(row)) };
        block.place(row, split, block.lengths[row]);
        this.learn(example, split);
        const own = waiting[SPLITS.indexOf(split)];
        own.examples.push(example);
        if ((own.bytes += this.bytesOf(example.value) + ROW_OVERHEAD) >= SHARD_BYTES) await flush(split);
      }
      yield;
    }
    for (const split of SPLITS) await flush(split);
    return index;
  }
}
