// How work is cut into blocks. It follows from the shapes alone, never from the card, so that every card adds in the
// same order.
import { withScratch } from '../backend.js';
import type { CudaBackend } from './backend.js';
import type { Argument } from './launcher.js';
import { struct } from './parameters.js';

export const [LANES, THREADS, WARPS] = [32, 256, 8];
/** An H100's. */
export const MULTIPROCESSORS = 132;
/** A launch with this many blocks keeps a card busy. */
export const ENOUGH_BLOCKS = 2 * MULTIPROCESSORS;

export const clamp = (value: number, least: number, most: number): number =>
  Math.max(least, Math.min(most, value));

/** For a kernel that has a thread for each value, and their count as its first parameter. */
export function launchEach(cuda: CudaBackend, name: string, count: number, ...args: Argument[]): void {
  cuda.launch(name, Math.ceil(count / THREADS), count, ...args);
}

/** The threads on each row, and the blocks that this makes: see `Row` in cuda/reduce.cuh. */
export function rowGrid([rows, width]: readonly number[]): { lanes: number; blocks: number } {
  const isWide = width > 2048 || (width >= 2 * THREADS && rows < WARPS * MULTIPROCESSORS);
  return isWide ? { lanes: THREADS, blocks: rows } : { lanes: LANES, blocks: Math.ceil(rows / WARPS) };
}

/** For a kernel whose first parameters are `lanes`, `rows` and `width`. */
export function launchRows(
  cuda: CudaBackend,
  name: string,
  shape: readonly number[],
  ...args: Argument[]
): void {
  const { lanes, blocks } = rowGrid(shape);
  cuda.launch(name, blocks, lanes, shape[0], shape[1], ...args);
}

export const Meeting = struct('pp');
const Columns = struct('s iii');
export const Dropout = struct('fi');

/** For a kernel that ends with a `Meeting`, in which it adds up one or two totals. There is always a block to write them. */
export function launchTotal(cuda: CudaBackend, name: string, blocks: number, ...args: Argument[]): void {
  const grid = Math.max(1, blocks);
  withScratch(cuda, [[2, grid]], (parts) => cuda.launch(name, grid, ...args, Meeting(parts, cuda.counters)));
}

/** For a kernel whose first parameter is `Columns`, with one or two sums. */
export function launchColumns(
  cuda: CudaBackend,
  name: string,
  [rows, width]: readonly number[],
  ...args: Argument[]
): void {
  const bands = Math.ceil(width / LANES);
  const chunks = clamp(Math.floor((2 * ENOUGH_BLOCKS) / bands), 1, Math.ceil(rows / (4 * WARPS)));
  withScratch(cuda, [[chunks > 1 ? bands * chunks : 0, 2 * LANES]], (parts) => {
    const columns = Columns(Meeting(parts, cuda.counters), rows, width, chunks);
    cuda.launch(name, bands * chunks, columns, ...args);
  });
}
