// The neighbours that two nodes share in one relation's training edges, whatever their direction. A node's neighbours
// are a bit set without its empty words, so a dense graph compares 32 at a time and a sparse one stays small.
import type { Edges } from '@millrace/core';
import { sparseRows } from '@millrace/core/internal';

export class CommonNeighbours {
  /** How many the last pair shared. Results are left here, since millions are asked for. */
  count = 0;
  /** Their resource allocation index (Zhou, Lü and Zhang, 2009): each counts for 1 / (1 + its degree). */
  allocation = 0;
  private readonly starts: Int32Array;
  /** For each word, its number and then its bits. */
  private readonly words: Int32Array;
  private readonly shares: Float32Array;

  constructor({ rows, columns }: Edges, nodeCount: number) {
    const { offsets, columns: neighbours } = sparseRows(nodeCount, (entry) => {
      for (let i = 0; i < rows.length; i++) {
        // With a loop, an edge would be evidence for itself.
        if (rows[i] === columns[i]) continue;
        entry(rows[i], columns[i]);
        entry(columns[i], rows[i]);
      }
    });
    const words = new Int32Array(2 * neighbours.length);
    this.starts = new Int32Array(nodeCount + 1);
    this.shares = new Float32Array(nodeCount);
    let size = 0;
    for (let node = 0; node < nodeCount; node++) {
      const own = neighbours.subarray(offsets[node], offsets[node + 1]).sort();
      for (let i = 0; i < own.length; i++) {
        if (i === 0 || words[size - 2] !== own[i] >> 5) words[(size += 2) - 2] = own[i] >> 5;
        words[size - 1] |= 1 << (own[i] & 31);
      }
      this.starts[node + 1] = size;
      this.shares[node] = 1 / (1 + own.length);
    }
    this.words = words.slice(0, size);
  }

  compare(one: number, other: number): void {
    const { starts, words, shares } = this;
    const end = starts[one + 1];
    const otherEnd = starts[other + 1];
    let count = 0;
    let allocation = 0;
    for (let i = starts[one], j = starts[other]; i < end && j < otherEnd;) {
      const word = words[i];
      const otherWord = words[j];
      for (let bits = word === otherWord ? words[i + 1] & words[j + 1] : 0; bits !== 0; bits &= bits - 1) {
        allocation += shares[32 * word + 31 - Math.clz32(bits & -bits)];
        count++;
      }
      i += 2 * Number(word <= otherWord);
      j += 2 * Number(otherWord <= word);
    }
    this.count = count;
    this.allocation = allocation;
  }
}
