// Trees whose leaves add up to logits.

export interface TreeNode {
  readonly input: number;
  /** 0 for a leaf. The right child follows it, and takes the inputs above `value`. */
  readonly left: number;
  /** The threshold, or what a leaf adds. */
  readonly value: number;
}

export interface Tree {
  /** The class whose logit it adds to. */
  readonly output: number;
  /** The root is first. */
  readonly nodes: readonly TreeNode[];
}

/** So that a tree stays in the cache for many rows, and they for many trees. */
const ROWS_AT_ONCE = 256;

export class Forest {
  /** `packed` has, for each tree, its output, its count of nodes, and each node's input, left child and value. */
  constructor(readonly packed: Float32Array) {}

  static of(trees: readonly Tree[]): Forest {
    const packed = new Float32Array(trees.reduce((size, { nodes }) => size + 2 + 3 * nodes.length, 0));
    let at = 0;
    for (const { output, nodes } of trees) {
      packed.set(
        [output, nodes.length, ...nodes.flatMap(({ input, left, value }) => [input, left, value])],
        at,
      );
      at += 2 + 3 * nodes.length;
    }
    return new Forest(packed);
  }

  *trees(): Generator<Tree> {
    const { packed } = this;
    for (let at = 0; at < packed.length; at += 2 + 3 * packed[at + 1]) {
      const nodeAt = (i: number): TreeNode => ({
        input: packed[i],
        left: packed[i + 1],
        value: packed[i + 2],
      });
      yield {
        output: packed[at],
        nodes: Array.from({ length: packed[at + 1] }, (_, i) => nodeAt(at + 2 + 3 * i)),
      };
    }
  }

  /** Whether it is whole, and every walk from a root ends in a leaf. */
  fits(width: number, classes: number): boolean {
    const { packed } = this;
    const isBelow = (value: number, end: number): boolean =>
      Number.isInteger(value) && value >= 0 && value < end;
    for (let at = 0; at < packed.length;) {
      const [output, count] = [packed[at++], packed[at++]];
      if (!isBelow(output, classes) || !isBelow(count - 1, (packed.length - at) / 3)) return false;
      for (let node = 0; node < count; node++, at += 3) {
        const left = packed[at + 1];
        const leadsOn = left === 0 || (left > node && isBelow(left, count - 1));
        if (!leadsOn || !isBelow(packed[at], width) || !Number.isFinite(packed[at + 2])) return false;
      }
    }
    return true;
  }

  /** [rows, classes], for inputs [rows, width]. */
  logits(inputs: Float32Array, width: number, classes: number): Float32Array {
    const { packed } = this;
    const rows = inputs.length / width;
    const sums = new Float64Array(rows * classes);
    for (let first = 0; first < rows; first += ROWS_AT_ONCE) {
      const end = Math.min(rows, first + ROWS_AT_ONCE);
      for (let root = 2; root < packed.length; root += 2 + 3 * (packed[root - 1] | 0)) {
        const output = packed[root - 2] | 0;
        for (let row = first; row < end; row++) {
          let at = root;
          for (let left; (left = packed[at + 1] | 0) > 0;)
            at = root + 3 * (left + Number(inputs[row * width + (packed[at] | 0)] > packed[at + 2]));
          sums[row * classes + output] += packed[at + 2];
        }
      }
    }
    return Float32Array.from(sums);
  }
}
