// Plans and launches the matrix products of cuda/tile.cuh.
import { withScratch } from '../backend.js';
import type { CudaBackend } from './backend.js';
import { clamp, ENOUGH_BLOCKS, Meeting, MULTIPROCESSORS } from './grid.js';
import { type Pointer, struct, type Struct } from './parameters.js';

export interface Matrix {
  readonly at: Pointer;
  /** Whether it is stored as the transpose of what is multiplied. */
  readonly transposed?: boolean;
  /** Between stored rows, where that is more than their length. */
  readonly stride?: number;
  /** Between the matrices of a batch. 0, the default, repeats one. */
  readonly batchStride?: number;
}

/** C [m, n] = A [m, k] B [k, n]. The optional parts are those of `Product` in cuda/tile.cuh. */
export interface Product {
  readonly sizes: readonly [m: number, n: number, k: number];
  readonly a: Matrix;
  readonly b: Matrix;
  readonly c: Pointer;
  /** Between the rows of C, where that is more than n. */
  readonly cStride?: number;
  readonly batches?: number;
  readonly bias?: Pointer;
  /** Between the rows of the bias. 0, the default, repeats one row, and n makes it a residual [m, n]. */
  readonly biasStride?: number;
  readonly slope?: number;
  readonly gate?: Pointer;
  readonly aRowSums?: Pointer;
  readonly accumulates?: boolean;
}

const [SMALL, LARGE] = [64, 128];
const PART_SIZE = SMALL * SMALL + SMALL;
/** A shorter split would spend more time on its part than on its sums, and one block adds up all of a tile's. */
const [LEAST_SPLIT_DEPTH, MOST_SPLITS] = [64, 64];
/** Large tiles do more for each value that they read, but few of them would leave multiprocessors idle. */
const LEAST_LARGE_TILES = 0.9 * MULTIPROCESSORS;
const MOST_IN_GROUP = 8;

const ProductStruct = struct('ppp ppp s iii iiii ii iiii f');
const Products = struct(`${'s'.repeat(MOST_IN_GROUP)} i`);

/** Whether rows of these lengths and strides, from these addresses on, are whole float4s. A tensor starts at one. */
const areFours = (lengths: readonly number[], starts: readonly Pointer[]): boolean =>
  lengths.every((length) => length % 4 === 0) &&
  starts.every((at) => typeof at !== 'number' || at % 16 === 0);

const tilesOf = ({ sizes: [m, n], batches = 1 }: Product, size: number): number =>
  batches * Math.ceil(m / size) * Math.ceil(n / size);

/** Calls `launch` with the products' structs and their number of blocks. Few tiles are split along their depth. */
function withPlan(
  cuda: CudaBackend,
  products: readonly Product[],
  size: number,
  launch: (structs: Struct[], blocks: number) => void,
): void {
  const tiles = products.map((product) => tilesOf(product, size));
  const wanted = Math.floor(
    ENOUGH_BLOCKS /
      Math.max(
        1,
        tiles.reduce((a, b) => a + b),
      ),
  );
  const splits = products.map(({ sizes }) =>
    size === LARGE ? 1 : clamp(Math.min(wanted, Math.floor(sizes[2] / LEAST_SPLIT_DEPTH)), 1, MOST_SPLITS),
  );
  const blocks = tiles.reduce((all, count, i) => all + count * splits[i], 0);
  withScratch(cuda, splits.some((count) => count > 1) ? [[blocks, PART_SIZE]] : [], (parts) => {
    let firstBlock = 0;
    const structs = products.map(
      (
        { sizes: [m, n, k], a, b, c, cStride = n, bias, biasStride = 0, gate, aRowSums, accumulates, slope },
        i,
      ) => {
        const first = firstBlock;
        firstBlock += tiles[i] * splits[i];
        const meeting = Meeting(parts && cuda.address(parts, first * PART_SIZE), cuda.counters + 4 * first);
        const [aStride, bStride] = [a.stride ?? (a.transposed ? m : k), b.stride ?? (b.transposed ? k : n)];
        const isAligned = areFours([n, cStride, biasStride], [c, bias, gate]);
        // prettier-ignore
        return ProductStruct(
        a.at, b.at, c, bias, gate, aRowSums, meeting, m, n, k, aStride, bStride, cStride, biasStride,
        a.batchStride ?? 0, b.batchStride ?? 0, splits[i], first, accumulates ?? false, isAligned, slope ?? 1,
      );
      },
    );
    launch(structs, blocks);
  });
}

export function multiply(cuda: CudaBackend, product: Product): void {
  const { sizes, a, b } = product;
  const form = (a.transposed ? 'T' : 'N') + (b.transposed ? 'T' : 'N');
  const isLarge =
    form !== 'TT' && Math.min(sizes[0], sizes[1]) > SMALL && tilesOf(product, LARGE) >= LEAST_LARGE_TILES;
  withPlan(cuda, [product], isLarge ? LARGE : SMALL, ([own], blocks) =>
    cuda.launch(`product.${isLarge ? 'large' : 'small'}${form}`, blocks, own),
  );
}

/** For a kernel that reads its operands in a way of its own, which `rule` describes. */
export function multiplyBy(cuda: CudaBackend, name: string, rule: Struct, product: Product): void {
  withPlan(cuda, [product], SMALL, ([own], blocks) => cuda.launch(name, blocks, own, rule));
}

/** The gradients of a linear layer's weight [outputs, inputs] and bias, from that of its sums [rows, outputs]. */
export function weightGradient(
  [rows, outputs, inputs]: readonly number[],
  sums: Matrix,
  input: Matrix,
  [c, aRowSums]: readonly Pointer[],
): Product {
  return { sizes: [outputs, inputs, rows], a: { ...sums, transposed: true }, b: input, c, aRowSums };
}

/** Products from `weightGradient`, eight to a launch. */
export function multiplyTogether(cuda: CudaBackend, products: readonly Product[]): void {
  for (let first = 0; first < products.length; first += MOST_IN_GROUP) {
    withPlan(cuda, products.slice(first, first + MOST_IN_GROUP), SMALL, (structs, blocks) => {
      const padded = Array.from({ length: MOST_IN_GROUP }, (_, i) => structs[i] ?? structs[0]);
      cuda.launch('product.groupedTN', blocks, Products(...padded, structs.length));
    });
  }
}
