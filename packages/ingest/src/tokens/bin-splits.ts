// The splits of token files. Their documents cannot be told apart, so a file is the unit: copies of one are dropped, and
// the first of several validates, as in candle. Otherwise the end of the data does.
import { createHash, type Hash } from 'node:crypto';
import { asBuffer, SPLITS, sum } from '@millrace/core/internal';
import type { Skipped } from '../skip.js';
import type { Ids } from './bins.js';
import type { Source } from './sources.js';

export class BinSplits {
  readonly copies = new Map<Source, Skipped>();
  /** How many ids each file has, and after `decide` how many of them stay in its split. */
  readonly sizes = new Map<Source, number>();
  private readonly hashes = new Map<Source, Hash>();
  private readonly wideIds = new Map<Source, number>();

  measure(source: Source, count: number): void {
    this.sizes.set(source, (this.sizes.get(source) ?? 0) + count);
  }

  /** Only these can be copies, and need `hash`. */
  equallyLong(): Set<Source> {
    const files = new Map<number, number>();
    for (const size of this.sizes.values()) files.set(size, (files.get(size) ?? 0) + 1);
    return new Set([...this.sizes].flatMap(([source, size]) => (files.get(size) === 1 ? [] : source)));
  }

  hash(source: Source, ids: Ids): void {
    const hash = this.hashes.get(source) ?? createHash('sha256');
    // Equal ids may be held in either width. Those above 16 bits get a checksum of their own.
    this.hashes.set(source, hash.update(asBuffer(ids instanceof Uint16Array ? ids : new Uint16Array(ids))));
    if (ids instanceof Uint32Array)
      this.wideIds.set(
        source,
        ids.reduce(
          (total, id) => (id > 0xffff ? (Math.imul(total, 31) + id) | 0 : total),
          this.wideIds.get(source) ?? 0,
        ),
      );
  }

  /** `isShareGiven`: the user named the share, so no file stands in for it. */
  decide(valShare: number, isShareGiven: boolean): void {
    const { sizes, copies } = this;
    const priority = ({ split }: Source): number => SPLITS.indexOf(split);
    const sorted = [...sizes.keys()].sort((a, b) => priority(b) - priority(a) || (a.name < b.name ? -1 : 1));
    const originals = new Map<string | Source, Source>();
    for (const source of sorted) {
      const digest =
        this.hashes
          .get(source)
          ?.update(` ${this.wideIds.get(source) ?? 0}`)
          .digest('base64') ?? source;
      const original = originals.get(digest);
      if (original)
        copies.set(source, {
          source: source.name,
          reason: 'duplicate',
          detail: `it has the same ids as ${original.name}`,
        });
      else originals.set(digest, source);
    }
    if (valShare === 0) return;
    const training = [...originals.values()].filter(({ split }) => split === 'train');
    const first = training.find(({ isSplitByName }) => !isSplitByName);
    if (first && training.length > 1 && !isShareGiven) return void (first.split = 'val');
    let left = Math.floor(sum(training.map((source) => sizes.get(source) ?? 0)) * (1 - valShare));
    for (const source of training.sort((a, b) => a.place - b.place)) {
      const kept = Math.min(left, sizes.get(source) ?? 0);
      sizes.set(source, kept);
      left -= kept;
    }
  }

  /** How many of a file's next `count` ids stay in its split. The rest validate. */
  keeps(source: Source, count: number): number {
    const left = this.sizes.get(source) ?? 0;
    this.sizes.set(source, Math.max(0, left - count));
    return Math.min(count, left);
  }
}
