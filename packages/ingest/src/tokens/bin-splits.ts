// The splits of token files. Their documents cannot be told apart, so a file is the unit: copies of one are dropped, and
// the first of several validates, as in candle. Otherwise the end of the data does.
import { createHash, type Hash } from 'node:crypto';
import { UserError } from '@millrace/core';
import { asBuffer, SPLITS, sum } from '@millrace/core/internal';
import type { Skipped } from '../skip.js';
import type { Corpus } from './corpus.js';
import type { Source } from './sources.js';

const isBin = ({ format }: Source): boolean => format === 'bin';

export class BinSplits {
  readonly copies = new Map<Source, Skipped>();
  private toTrain = Infinity;

  /** `isShareGiven`: the user named the share, so no file stands in for it. */
  constructor(
    private readonly valShare: number,
    private readonly isShareGiven: boolean,
  ) {}

  /** Yields now and then, so that it can be interrupted. */
  async *survey(corpus: Corpus): AsyncGenerator<{ items: number; bytes: number }> {
    const mayHaveCopies = corpus.sources.filter(isBin).length > 1;
    const found = new Map<Source, { size: number; hash: Hash }>();
    for await (const { source, ids = new Uint32Array() } of corpus.chunks(isBin)) {
      const file = found.get(source) ?? { size: 0, hash: createHash('sha256') };
      found.set(source, file);
      file.size += ids.length;
      if (mayHaveCopies) file.hash.update(asBuffer(ids));
      yield { items: 0, bytes: 0 };
    }
    if (corpus.inferredTypes.size > 1) {
      const seen = [...corpus.inferredTypes].map(([type, name]) => `${name} seems to hold ${type} ids`);
      throw new UserError(`${seen.join(', but ')}. Say which they hold with --dtype.`);
    }
    const rank = ({ split }: Source): number => SPLITS.indexOf(split);
    const originals = new Map<string, Source>();
    for (const [source, { hash }] of [...found].sort(
      ([a], [b]) => rank(b) - rank(a) || (a.name < b.name ? -1 : 1),
    )) {
      const digest = hash.digest('base64');
      const original = originals.get(digest);
      if (original)
        this.copies.set(source, {
          source: source.name,
          reason: 'duplicate',
          detail: `it has the same ids as ${original.name}`,
        });
      else originals.set(digest, source);
    }
    if (this.valShare === 0) return;
    const training = [...originals.values()].filter(({ split }) => split === 'train');
    const first = training.find(({ isSplitByName }) => !isSplitByName);
    if (first && training.length > 1 && !this.isShareGiven) first.split = 'val';
    else
      this.toTrain = Math.floor(
        sum(training.map((source) => found.get(source)?.size ?? 0)) * (1 - this.valShare),
      );
  }

  /** How many of a source's next `count` ids stay in its split. The rest validate. */
  keeps({ split }: Source, count: number): number {
    if (split !== 'train') return count;
    const kept = Math.min(count, this.toTrain);
    this.toTrain -= kept;
    return kept;
  }
}
