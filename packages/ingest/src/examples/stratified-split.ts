// Divides labelled examples by their content: copies stay together, and neither names nor order play a part.
// Each class holds out the examples whose seeded hashes are lowest, so added data moves few of the others.
import { permutation, randomFor, type Split } from '@millrace/core';
import { IGNORED_CLASS, SPLITS, sum } from '@millrace/core/internal';
import type { Shares } from '../conversion/request.js';
import { fingerprintOf, keyOf } from '../fingerprint.js';
import { detached } from '../inputs/delimited.js';

const [TRAIN, VAL] = SPLITS.keys();
/** Among fewer different rows, counts with a common divisor are chance or design. Among more, they are copies. */
const ROWS_TO_SEE_COPIES = 100;

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

function doubled<T extends Float64Array | Uint16Array | Uint8Array>(values: T): T {
  const larger = new (values.constructor as new (length: number) => T)(2 * values.length);
  larger.set(values);
  return larger;
}

/** The stretches of `order` in which neighbours are alike. */
function* runsOf(order: Uint32Array, areAlike: (a: number, b: number) => boolean): Generator<Uint32Array> {
  for (let from = 0, to = 1; from < order.length; from = to++) {
    while (to < order.length && areAlike(order[from], order[to])) to++;
    yield order.subarray(from, to);
  }
}

/** `share` of all the examples, and of each class as nearly as whole numbers allow. */
function quotasOf(counts: readonly number[], ranked: number[], settings: Shares): number[] {
  const { val_share: share, seed } = settings;
  const quotas = counts.map((count) => Math.floor(count * share));
  const lacking = Math.max(1, Math.round(share * sum(counts))) - sum(quotas);
  const remainder = (label: number): number => counts[label] * share - quotas[label];
  const byRemainder = Array.from(permutation(ranked.length, randomFor(seed, 'strata')), (i) => ranked[i])
    .filter((label) => quotas[label] + 1 < counts[label])
    .sort((a, b) => remainder(b) - remainder(a));
  for (const label of byRemainder.slice(0, Math.max(0, lacking))) quotas[label]++;
  return quotas;
}

export interface SplitRule {
  /** Equal examples are different cases. */
  readonly byRow?: boolean;
  /** The keys are those of groups, such as patients, whose examples may be of any class. */
  readonly byGroup?: boolean;
  /** Chooses the validation examples by their indices, in place of a draw. */
  readonly isHeldOut?: (index: number) => boolean;
}

/** Takes 11 bytes for each example, and about 20 more while it decides. */
export class StratifiedSplit {
  private count = 0;
  private draws = new Float64Array(1024);
  private labels = new Uint16Array(1024);
  private splits = new Uint8Array(1024);
  private readonly classes = new Map<string, number>();
  private readonly words = new BigUint64Array(3);

  constructor(private readonly settings: Shares) {
    this.words[0] = fingerprintOf(String(settings.seed));
  }

  /** `key` is the hash of all that a network sees of the example. */
  add(key: bigint, label: string, given: Split): void {
    if (this.count === this.draws.length)
      [this.draws, this.labels, this.splits] = [
        doubled(this.draws),
        doubled(this.labels),
        doubled(this.splits),
      ];
    if (!this.classes.has(label)) this.classes.set(detached(label), this.classes.size);
    this.draws[this.count] = this.drawOf(key, 0n);
    this.labels[this.count] = this.classes.get(label) as number;
    this.splits[this.count++] = SPLITS.indexOf(given);
  }

  /**
   * A function from an example's index to the split of its content: test before validation before training, where
   * it was given in several.
   */
  decide({ byRow, byGroup, isHeldOut }: SplitRule = {}): (index: number) => Split {
    const { draws, splits } = this;
    if (byRow) this.tellRowsApart();
    const order = this.sorted();
    const groups = (): Generator<Uint32Array> => runsOf(order, (a, b) => draws[a] === draws[b]);
    for (const group of groups()) {
      const split = group.reduce((latest, index) => Math.max(latest, splits[index]), TRAIN);
      for (const index of group) splits[index] = split;
    }
    if (byGroup) this.labelByRarest(groups());
    if (isHeldOut) {
      for (const index of order) if (splits[index] === TRAIN && isHeldOut(index)) splits[index] = VAL;
    } else if (this.settings.val_share > 0) this.holdOut(groups, byGroup);
    return (index) => SPLITS[splits[index]];
  }

  private drawOf(key: bigint, salt: bigint): number {
    this.words[1] = key;
    this.words[2] = salt;
    return Number(keyOf(this.words) >> 11n);
  }

  /** The classes' numbers in order of name. */
  private ranked(): number[] {
    const names = [...this.classes.keys()].filter((name) => name !== IGNORED_CLASS).sort();
    return names.map((name) => this.classes.get(name) as number);
  }

  private sorted(): Uint32Array {
    const { draws, labels } = this;
    const ranks = new Uint16Array(this.classes.size).fill(this.classes.size);
    this.ranked().forEach((label, rank) => (ranks[label] = rank));
    return new Uint32Array(this.count)
      .map((_, index) => index)
      .sort((a, b) => draws[a] - draws[b] || ranks[labels[a]] - ranks[labels[b]]);
  }

  /** Gives equal rows draws of their own. If the whole table is there several times, its copies still share one. */
  private tellRowsApart(): void {
    const { draws, labels, splits } = this;
    const names = [...this.classes.keys()];
    const order = this.sorted();
    for (const [split, name] of SPLITS.entries()) {
      const own = order.filter((index) => splits[index] === split);
      const runs = (): Generator<Uint32Array> =>
        runsOf(own, (a, b) => draws[a] === draws[b] && labels[a] === labels[b]);
      let [different, divisor] = [0, 0];
      for (const { length } of runs()) [different, divisor] = [different + 1, gcd(divisor, length)];
      const copies = different >= ROWS_TO_SEE_COPIES ? divisor : 1;
      for (const run of runs()) {
        const key = fingerprintOf(`${name} ${draws[run[0]]} ${names[labels[run[0]]]}`);
        run.forEach((index, i) => (draws[index] = this.drawOf(key, BigInt(Math.floor(i / copies)))));
      }
    }
  }

  /** A group counts for the rarest class that it has, so that such a class has groups in both splits. */
  private labelByRarest(groups: Iterable<Uint32Array>): void {
    const { labels } = this;
    const counts = new Float64Array(this.classes.size);
    for (let index = 0; index < this.count; index++) counts[labels[index]]++;
    const ignored = this.classes.get(IGNORED_CLASS);
    if (ignored !== undefined) counts[ignored] = Infinity;
    for (const group of groups) {
      const rarest = labels[group.reduce((a, b) => (counts[labels[b]] < counts[labels[a]] ? b : a))];
      for (const index of group) labels[index] = rarest;
    }
  }

  private holdOut(groups: () => Iterable<Uint32Array>, byGroup = false): void {
    const { labels, splits } = this;
    const ignored = this.classes.get(IGNORED_CLASS);
    const left = Array<number>(this.classes.size).fill(0);
    for (let index = 0; index < this.count; index++)
      if (splits[index] === TRAIN && labels[index] !== ignored) left[labels[index]]++;
    const quotas = quotasOf(left, this.ranked(), this.settings);
    const wanted = sum(quotas);
    let taken = 0;
    function take(fits: (size: number, quota: number) => boolean): void {
      for (const group of groups()) {
        const quota = quotas[labels[group[0]]];
        if (splits[group[0]] !== TRAIN || quota <= 0 || !fits(group.length, quota)) continue;
        for (const index of group) left[labels[index]]--;
        // Every class keeps an example for training.
        if (group.some((index) => left[labels[index]] === 0)) {
          for (const index of group) left[labels[index]]++;
          continue;
        }
        for (const index of group) [splits[index], quotas[labels[index]]] = [VAL, quotas[labels[index]] - 1];
        taken += group.length;
      }
    }
    // A class's quota may be smaller than any patient's rows, so it is met to the nearest group.
    take((size, quota) => (byGroup ? size < 2 * quota : size <= quota && taken + size <= wanted));
    // Groups of copies seldom add up to a class's quota, and may all be larger than it.
    if (taken < wanted) take((size) => taken === 0 || size < 2 * (wanted - taken));
  }
}
