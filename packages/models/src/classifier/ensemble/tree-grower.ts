// Grows one regression tree on the loss's gradients and Hessians, always splitting the leaf that gains most.
import type { Random } from '@millrace/core';
import type { BinnedRows } from './binned-rows.js';

export interface TreeRule {
  readonly leaves: number;
  readonly leastRows: number;
  /** The L2 penalty on a leaf's value. */
  readonly penalty: number;
  /** Of the inputs, the share that a split chooses among. */
  readonly inputShare: number;
  readonly rate: number;
}

/** A leaf has `left` 0. The right child follows the left, and takes the bins above `bin`. */
export interface GrownNode {
  input: number;
  bin: number;
  left: number;
  readonly value: number;
}

/** Sums of gradients, Hessians and rows. */
type Totals = readonly [gradient: number, hessian: number, rows: number];

interface Leaf {
  readonly node: GrownNode;
  /** Its stretch of the rows. */
  readonly from: number;
  readonly to: number;
  readonly totals: Totals;
  /** Totals for each bin. */
  readonly histogram: Float64Array;
  gain: number;
  leftTotals: Totals;
}

export class TreeGrower {
  /** Bins and entries visited so far: a measure of time that is the same on every machine. */
  work = 0;
  private readonly spare: Float64Array[] = [];
  private readonly rightRows: Int32Array;
  /** Those with more than one bin. */
  private readonly inputs: Int32Array;

  constructor(
    private readonly data: BinnedRows,
    private readonly rule: TreeRule,
  ) {
    this.rightRows = new Int32Array(data.labels.length);
    this.inputs = Int32Array.from(data.thresholds.keys()).filter(
      (input) => data.thresholds[input].length > 0,
    );
  }

  /** `slopes` is [all rows, 2]: a gradient and a Hessian. `rows` are reordered. */
  grow(rows: Int32Array, slopes: Float32Array, random: Random): GrownNode[] {
    const { rate, penalty, leaves: most } = this.rule;
    const nodes: GrownNode[] = [];
    const leafOf = (from: number, to: number, totals: Totals, histogram: Float64Array): Leaf => {
      const node = { input: 0, bin: 0, left: 0, value: (-rate * totals[0]) / (totals[1] + penalty) };
      const leaf = { node, from, to, totals, histogram, gain: 0, leftTotals: totals };
      nodes.push(node);
      if (nodes.length < 2 * most - 2) this.findSplit(leaf, random.below(2 ** 31));
      return leaf;
    };
    let [gradient, hessian] = [0, 0];
    for (let i = 0; i < rows.length; i++) {
      gradient += slopes[2 * rows[i]];
      hessian += slopes[2 * rows[i] + 1];
    }
    const leaves = [leafOf(0, rows.length, [gradient, hessian, rows.length], this.histogramOf(rows, slopes))];
    while (leaves.length < most) {
      const best = leaves.reduce((one, other) => (other.gain > one.gain ? other : one));
      if (best.gain <= 0) break;
      const { node, from, to, totals, leftTotals, histogram } = best;
      const middle = this.partition(rows, best);
      const isLeftSmaller = middle - from <= to - middle;
      const smaller = this.histogramOf(
        isLeftSmaller ? rows.subarray(from, middle) : rows.subarray(middle, to),
        slopes,
      );
      for (let i = 0; i < smaller.length; i++) histogram[i] -= smaller[i];
      const rightTotals = [totals[0] - leftTotals[0], totals[1] - leftTotals[1], to - middle] as const;
      node.left = nodes.length;
      leaves[leaves.indexOf(best)] = leafOf(from, middle, leftTotals, isLeftSmaller ? smaller : histogram);
      leaves.push(leafOf(middle, to, rightTotals, isLeftSmaller ? histogram : smaller));
    }
    for (const { histogram } of leaves) this.spare.push(histogram);
    return nodes;
  }

  private histogramOf(rows: Int32Array, slopes: Float32Array): Float64Array {
    const { offsets, bins, firstBins } = this.data;
    const histogram = this.spare.pop()?.fill(0) ?? new Float64Array(3 * firstBins[firstBins.length - 1]);
    let entries = 0;
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      const gradient = slopes[2 * row];
      const hessian = slopes[2 * row + 1];
      const end = offsets[row + 1];
      entries += end - offsets[row];
      for (let entry = offsets[row]; entry < end; entry++) {
        const at = 3 * bins[entry];
        histogram[at] += gradient;
        histogram[at + 1] += hessian;
        histogram[at + 2]++;
      }
    }
    this.work += entries + 8 * rows.length + histogram.length;
    return histogram;
  }

  /** `draw` seeds the choice of inputs. */
  private findSplit(leaf: Leaf, draw: number): void {
    const { firstBins, zeroBins } = this.data;
    const { leastRows, penalty, inputShare } = this.rule;
    const { histogram, node } = leaf;
    const [gradient, hessian, rows] = leaf.totals;
    if (rows < 2 * leastRows) return;
    const unsplit = (gradient * gradient) / (hessian + penalty);
    let best = unsplit + 1e-9;
    for (const input of this.inputs) {
      draw = (Math.imul(draw, 1_664_525) + 1_013_904_223) | 0;
      if (draw >>> 0 > inputShare * 2 ** 32) continue;
      const first = 3 * firstBins[input];
      const last = 3 * firstBins[input + 1] - 3;
      const zero = first + 3 * zeroBins[input];
      // The bin of 0 is not counted, so each side of it is summed from its own end.
      for (let step = 3; step >= -3; step -= 6) {
        let g = 0;
        let h = 0;
        let n = 0;
        for (let at = step > 0 ? first : last; at !== zero; at += step) {
          if (histogram[at + 2] === 0) continue;
          g += histogram[at];
          h += histogram[at + 1];
          n += histogram[at + 2];
          if (n < leastRows) continue;
          if (rows - n < leastRows) break;
          const score = (g * g) / (h + penalty) + ((gradient - g) * (gradient - g)) / (hessian - h + penalty);
          if (score <= best) continue;
          best = score;
          node.input = input;
          node.bin = (at - first) / 3 - (step > 0 ? 0 : 1);
          leaf.gain = score - unsplit;
          leaf.leftTotals = step > 0 ? [g, h, n] : [gradient - g, hessian - h, rows - n];
        }
      }
    }
  }

  /** Moves the rows that go left to the front of the leaf's stretch, in their order, and returns where they end. */
  private partition(rows: Int32Array, { node: { input, bin }, from, to }: Leaf): number {
    const { rightRows, data } = this;
    const own = data.byInput.subarray(input * data.labels.length);
    let left = from;
    let right = 0;
    for (let i = from; i < to; i++) {
      const row = rows[i];
      // Without a branch, which would be mispredicted half the time.
      const goesRight = (bin - own[row]) >>> 31;
      rows[left] = rightRows[right] = row;
      left += 1 - goesRight;
      right += goesRight;
    }
    rows.set(rightRows.subarray(0, right), left);
    return left;
  }
}
