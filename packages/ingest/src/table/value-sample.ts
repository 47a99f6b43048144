// How often a column's values repeat, in bounded memory. It keeps the values whose hashes are lowest, with all
// their occurrences, so the sample does not depend on the order of the rows.
import type { Cell } from './cells.js';

/** A value that came this often is no identifier, and its rows are no longer compared. */
const MOST_COMPARED = 64;

const [float, halves] = ((bytes) => [new Float64Array(bytes), new Int32Array(bytes)])(new ArrayBuffer(8));

function mixed(hash: number, word: number): number {
  hash = Math.imul(hash ^ word, 0x85ebca6b);
  return hash ^ (hash >>> 15);
}

/** 32 bits. */
export function hashOf(cell: Cell, seed = 0x243f6a88): number {
  let hash = seed;
  if (typeof cell === 'string') {
    for (let i = 0; i < cell.length; i++) hash = mixed(hash, cell.charCodeAt(i));
  } else {
    float[0] = cell;
    hash = mixed(mixed(hash, halves[0]), halves[1]);
  }
  return mixed(mixed(hash, 1), 2);
}

interface Occurrences {
  /** The hash of the first row that had the value. */
  readonly row: number;
  count: number;
  /** Later rows that equal the first in every cell. */
  copies: number;
}

export class ValueSample {
  private readonly values = new Map<number, Occurrences>();
  /** Of all hashes, the share that is kept. */
  private share = 1;
  private cells = 0;

  constructor(private readonly capacity: number) {}

  /** `rowHash` is called only where it is needed. */
  add(cell: Cell, rowHash: () => number): void {
    this.cells++;
    const hash = hashOf(cell);
    if (!this.keeps(hash)) return;
    const seen = this.values.get(hash);
    if (!seen) this.values.set(hash, { row: rowHash(), count: 1, copies: 0 });
    else if (seen.count++ < MOST_COMPARED && seen.row === rowHash()) seen.copies++;
    if (this.values.size <= this.capacity) return;
    this.share /= 2;
    for (const other of this.values.keys()) if (!this.keeps(other)) this.values.delete(other);
  }

  /** Exact up to the capacity. */
  get different(): number {
    return this.values.size / this.share;
  }

  /** How many values the sample has, and how often they came again in rows that are no copies. */
  get repeats(): { readonly values: number; readonly repeats: number } {
    const { size } = this.values;
    return { values: size, repeats: this.total('count') - this.total('copies') - size };
  }

  /** Whether there are more than half as many different values as rows, copies aside. */
  get hardlyRepeats(): boolean {
    return this.different > (this.cells - this.total('copies') / this.share) / 2;
  }

  private keeps(hash: number): boolean {
    return hash >>> 0 < this.share * 2 ** 32;
  }

  private total(key: 'count' | 'copies'): number {
    let total = 0;
    for (const occurrences of this.values.values()) total += occurrences[key];
    return total;
  }
}
