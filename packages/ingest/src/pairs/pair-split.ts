// A pair's split follows the hash of its source, so that copies go the same way whatever their names and order.
import { randomFor, type Split } from '@millrace/core';
import { KeySet } from '../key-set.js';
import { Skip } from '../skip.js';

export interface Share {
  readonly valShare: number;
  readonly seed: number;
}

/** The order in which inputs must be placed. */
export const HELD_OUT_FIRST = ['test', 'val', 'train'] as const;

export class PairSplit {
  /** Of the pairs that their inputs hold out. */
  private readonly heldOut = { test: new KeySet(), val: new KeySet() };
  private isDrawn = (draw: number): boolean => draw < this.share.valShare;

  constructor(private readonly share: Share) {}

  /** Sees to it that the training inputs fill both splits. It reads on only until they do, mostly for a few keys. */
  async balance(keys: AsyncIterable<bigint>): Promise<void> {
    const { valShare } = this.share;
    if (valShare === 0) return;
    let [least, most] = [Infinity, -Infinity];
    for await (const key of keys) {
      if (this.heldOut.test.has(key)) continue;
      const draw = this.drawOf(key);
      [least, most] = [Math.min(least, draw), Math.max(most, draw)];
      if (least < valShare && most >= valShare) return;
    }
    this.isDrawn = (draw) => draw < most && (most < valShare || draw === least);
  }

  /** A `Skip` for the copy of a pair that an input holds out in another split. */
  place(given: Split, key: bigint): Split | Skip {
    const taken = (['test', 'val'] as const).find((split) => this.heldOut[split].has(key));
    if (taken && taken !== given) return new Skip('duplicate', `a copy of it is in the ${taken} split`);
    if (given === 'train') return this.share.valShare > 0 && this.isDrawn(this.drawOf(key)) ? 'val' : 'train';
    this.heldOut[given].add(key);
    return given;
  }

  private drawOf(key: bigint): number {
    return randomFor(this.share.seed, key.toString(36)).float();
  }
}
