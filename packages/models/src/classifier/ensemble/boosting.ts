// Gradient-boosted trees on the cross-entropy. Several members are boosted side by side, each without a fold of the
// training rows. Their loss on those folds says when to stop and how large a tree should be, and the forest is their mean.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { permutation, type Random, randomFor } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import type { BinnedRows } from './binned-rows.js';
import { Forest, type Tree } from './forest.js';
import { type GrownNode, TreeGrower, type TreeRule } from './tree-grower.js';

const LARGE: TreeRule = { leaves: 40, leastRows: 10, penalty: 2, inputShare: 0.35, rate: 0.07 };
/** Tried in turn while they do well. Trees of two leaves add up effects that do not interact. */
const SMALLER: TreeRule[] = [
  { ...LARGE, leaves: 5, rate: 0.12 },
  { ...LARGE, leaves: 2, rate: 0.25 },
];
/** Large trees that overfit within this many rounds are compared with small ones. */
const SOON = 120;
/** Boosting goes on so far past its best round, and keeps those trees: a mean of members overfits later than one. */
const PATIENCE = { rounds: 15, share: 0.3 };
/** Of the loss. A smaller gain does not keep boosting going. */
const LEAST_GAIN = 2e-4;
/** Sizes of tree are averaged, with weights that fall by e for this many nats more of summed loss. */
const CLOSE = 15;
const LEAST_WEIGHT = 0.2;
const ROW_SHARE = 0.7;
const FOLDS = 5;
const MOST_IN_FOLD = 8000;
/** In `TreeGrower.work`: what all members together should take for a round, and the most for all, which is about a minute. */
const WORK = { round: 8e6, all: 1e10 };
/** A row whose gradient is smaller than this is nearly learnt, and is sampled in proportion. */
const SMALL_GRADIENT = 0.02;

export interface BoostingOptions {
  readonly classes: number;
  readonly rounds: number;
  readonly seed: number;
  readonly signal?: AbortSignal;
  readonly onRound?: (round: number) => void;
}

class Member {
  /** By round. */
  readonly trees: { output: number; nodes: GrownNode[] }[][] = [];
  readonly prior: number[];
  /** [rows, classes]. Of two classes, the first keeps a logit of 0. */
  private readonly logits: Float32Array;
  private readonly probabilities: Float32Array;
  private readonly slopes: Float32Array;
  private readonly sample: Int32Array;

  constructor(
    private readonly data: BinnedRows,
    private readonly classes: number,
    private readonly isHeldOut: Uint8Array,
    private readonly random: Random,
  ) {
    const { labels } = data;
    const counts = Array<number>(classes).fill(1);
    labels.forEach((label, row) => (counts[label] += 1 - isHeldOut[row]));
    this.prior = counts.map((count) => Math.log(count / counts[0]));
    this.logits = new Float32Array(labels.length * classes).map((_, i) => this.prior[i % classes]);
    this.probabilities = new Float32Array(this.logits.length);
    this.slopes = new Float32Array(2 * labels.length);
    this.sample = new Int32Array(labels.length);
  }

  /** Brings the probabilities up to date, and returns the summed loss of the held-out rows. */
  refresh(): number {
    const { logits, probabilities, classes, isHeldOut } = this;
    const { labels } = this.data;
    let loss = 0;
    for (let row = 0, at = 0; row < labels.length; row++, at += classes) {
      let largest = logits[at];
      for (let i = 1; i < classes; i++) largest = Math.max(largest, logits[at + i]);
      let total = 0;
      for (let i = at; i < at + classes; i++)
        total += probabilities[i] = logits[i] === largest ? 1 : Math.exp(logits[i] - largest);
      for (let i = at; i < at + classes; i++) probabilities[i] /= total;
      if (isHeldOut[row]) loss += largest + Math.log(total) - logits[at + labels[row]];
    }
    return loss;
  }

  boost(grower: TreeGrower): void {
    const round = [];
    for (let output = this.classes === 2 ? 1 : 0; output < this.classes; output++) {
      const nodes = grower.grow(this.sampleFor(output), this.slopes, this.random);
      this.add(nodes, output);
      grower.work += 16 * this.sample.length;
      round.push({ output, nodes });
    }
    this.trees.push(round);
  }

  /** Draws rows, and writes their slopes, weighted so that the sums are unbiased. */
  private sampleFor(output: number): Int32Array {
    const { probabilities, classes, isHeldOut, slopes, sample } = this;
    const { labels } = this.data;
    let draw = this.random.below(2 ** 31);
    let count = 0;
    for (let row = 0; row < labels.length; row++) {
      if (isHeldOut[row]) continue;
      const p = probabilities[row * classes + output];
      const gradient = labels[row] === output ? p - 1 : p;
      const share = Math.min(1, Math.abs(gradient) / SMALL_GRADIENT);
      draw = (Math.imul(draw, 1_664_525) + 1_013_904_223) | 0;
      if (draw >>> 0 >= ROW_SHARE * share * 2 ** 32) continue;
      slopes[2 * row] = gradient / share;
      slopes[2 * row + 1] = (p * (1 - p)) / share;
      sample[count++] = row;
    }
    return sample.subarray(0, count);
  }

  private add(nodes: readonly GrownNode[], output: number): void {
    const { logits, classes } = this;
    const { byInput, labels } = this.data;
    const rows = labels.length;
    const lefts = Int32Array.from(nodes, ({ left }) => left);
    const starts = Int32Array.from(nodes, ({ input }) => input * rows);
    const bins = Int32Array.from(nodes, ({ bin }) => bin);
    for (let row = 0; row < rows; row++) {
      let at = 0;
      while (lefts[at] > 0) at = lefts[at] + ((bins[at] - byInput[starts[at] + row]) >>> 31);
      logits[row * classes + output] += nodes[at].value;
    }
  }
}

interface Boosted {
  readonly members: Member[];
  /** Those with the lowest held-out loss. */
  readonly rounds: number;
  readonly loss: number;
  /** That loss over the loss before any tree. */
  readonly unexplained: number;
  readonly work: number;
}

async function boostWith(rule: TreeRule, data: BinnedRows, options: BoostingOptions): Promise<Boosted> {
  const { classes, seed, signal, onRound } = options;
  const rows = data.labels.length;
  const folds = Math.max(FOLDS, Math.round(rows / MOST_IN_FOLD));
  const foldOf = Uint8Array.from(permutation(rows, randomFor(seed, 'folds')), (place) => place % folds);
  // A guess at one member's round, which with many classes is mostly of rows that are nearly learnt.
  const work = (classes === 2 ? 1 : classes) * ((3 * data.bins.length) / Math.sqrt(classes / 2) + 40 * rows);
  const members = Array.from(
    { length: Math.max(1, Math.min(FOLDS, Math.floor(WORK.round / work))) },
    (_, own) => {
      const isHeldOut = foldOf.map((fold) => Number(fold === own));
      return new Member(data, classes, isHeldOut, randomFor(seed, 'trees', own));
    },
  );
  const grower = new TreeGrower(data, rule);
  let best = { rounds: 0, loss: Infinity };
  let first: number | undefined;
  for (let round = 0; ; round++) {
    const loss = members.reduce((total, member) => total + member.refresh(), 0);
    first ??= loss;
    if (loss < best.loss - LEAST_GAIN * loss) best = { rounds: round, loss };
    const isPastBest = round - best.rounds >= Math.max(PATIENCE.rounds, PATIENCE.share * best.rounds);
    if (round === options.rounds || isPastBest || grower.work > WORK.all) break;
    for (const member of members) member.boost(grower);
    onRound?.(round);
    await nextTurn();
    signal?.throwIfAborted();
  }
  return { members, ...best, unexplained: best.loss / first || 1, work: grower.work };
}

/** A member's trees, with its share of the forest's logits. */
function treesOf({ prior, trees }: Member, share: number, { thresholds }: BinnedRows): Tree[] {
  return [
    ...prior.map((value, output) => ({ output, nodes: [{ input: 0, left: 0, value: share * value }] })),
    ...trees.flat().map(({ output, nodes }) => ({
      output,
      nodes: nodes.map(({ input, bin, left, value }) => ({
        input,
        left,
        value: left ? thresholds[input][bin] : share * value,
      })),
    })),
  ];
}

export async function boost(
  data: BinnedRows,
  options: BoostingOptions,
): Promise<{ forest: Forest; unexplained: number }> {
  const tried = [await boostWith(LARGE, data, options)];
  const weightOf = ({ loss }: Boosted): number =>
    Math.exp((Math.min(...tried.map((each) => each.loss)) - loss) / CLOSE);
  for (const rule of tried[0].rounds < SOON && tried[0].work < WORK.all ? SMALLER : []) {
    tried.push(await boostWith(rule, data, options));
    if (weightOf(tried[tried.length - 1]) < LEAST_WEIGHT) break;
  }
  const kept = tried.filter((each) => weightOf(each) >= LEAST_WEIGHT);
  const total = sum(kept.map((each) => each.members.length * weightOf(each)));
  const trees = kept.flatMap((each) =>
    each.members.flatMap((member) => treesOf(member, weightOf(each) / total, data)),
  );
  return { forest: Forest.of(trees), unexplained: Math.min(...kept.map(({ unexplained }) => unexplained)) };
}
