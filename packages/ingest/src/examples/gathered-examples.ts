// Labelled examples as they are read. They wait on disk until all are known, and then each gets its split.
import type { Split } from '@millrace/core';
import type { Skipped } from '../skip.js';
import type { SplitSettings } from './classes.js';
import type { Example } from './example-writer.js';
import { Spill } from './spill.js';
import { StratifiedSplit } from './stratified-split.js';

/** With the split of its input, or later the one that it is written to. */
export type PlacedExample<Value> = Example<Value> & { readonly split: Split };

/** Call `close`. */
export class GatheredExamples<Value> {
  count = 0;
  private readonly spill: Spill<readonly PlacedExample<Value>[]>;
  private readonly split: StratifiedSplit;

  /** `keyOf` hashes all that a network sees of a value. */
  constructor(
    folder: string,
    private readonly settings: SplitSettings,
    private readonly keyOf: (value: Value) => bigint,
  ) {
    this.spill = new Spill(folder);
    this.split = new StratifiedSplit(settings);
  }

  add(examples: readonly PlacedExample<Value>[]): void {
    for (const { value, label, split } of examples) this.split.add(this.keyOf(value), label, split);
    this.spill.push(examples);
    this.count += examples.length;
  }

  /** The examples as they were added, without those that copy one which an input holds out in another split. */
  *placed(skip: (skipped: Skipped) => void, { byRow = false } = {}): Generator<PlacedExample<Value>[]> {
    const splitAt = this.split.decide(byRow);
    const isDrawn = (split: Split): boolean => split === 'val' && this.settings.val_share > 0;
    let index = 0;
    for (const examples of this.spill) {
      const kept: PlacedExample<Value>[] = [];
      for (const { source, label, value, split: given } of examples) {
        const split = splitAt(index++);
        if (split === given || isDrawn(split)) kept.push({ source, label, value, split });
        else skip({ source, reason: 'duplicate', detail: `a copy of it is in the ${split} split` });
      }
      yield kept;
    }
  }

  close(): void {
    this.spill.close();
  }
}
