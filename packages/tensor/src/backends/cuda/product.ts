// Plans and launches the matrix products of cuda/tile.cuh.
import { withScratch } from '../backend.js';
import type { CudaBackend } from './backend.js';
import { clamp, ENOUGH_BLOCKS, Meeting, MULTIPROCESSORS } from './grid.js';
import { inBf16 } from './modules.js';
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

interface Tiling {
  readonly size: number;
  /** A shorter split would spend more time on its part than on its sums. */
  readonly leastSplitDepth: number;
}

const TILINGS = {
  float32: { small: { size: 64, leastSplitDepth: 64 }, large: { size: 128, leastSplitDepth: Infinity } },
  bf16: { small: { size: 64, leastSplitDepth: 128 }, large: { size: 128, leastSplitDepth: 1024 } },
};
/** One block adds up all of a tile's. */
const MOST_SPLITS = 64;
/** Large tiles do more for each value that they read, but few of them would leave multiprocessors idle. */
const LEAST_LARGE_BLOCKS = 0.9 * MULTIPROCESSORS;
const MOST_IN_GROUP = 8;

const ProductStruct = struct('ppp ppp s iii iiii ii iiii f');
const Products = struct(`${'s'.repeat(MOST_IN_GROUP)} i`);

/** Whether rows of these lengths and strides, from these addresses on, are whole float4s. A tensor starts at one. */
const areFours = (lengths: readonly number[], starts: readonly Pointer[]): boolean =>
  lengths.every((length) => length % 4 === 0) &&
  starts.every((at) => typeof at !== 'number' || at % 16 === 0);

const stridesOf = ({ sizes: [m, n, k], a, b }: Product): number[] => [
  a.stride ?? (a.transposed ? m : k),
  b.stride ?? (b.transposed ? k : n),
];

function readsFours(product: Product): boolean {
  const {
    sizes: [m, n, k],
    a,
    b,
  } = product;
  const lengths = [a.transposed ? m : k, b.transposed ? k : n, a.batchStride ?? 0, b.batchStride ?? 0];
  return areFours([...lengths, ...stridesOf(product)], [a.at, b.at]);
}

const tilesOf = ({ sizes: [m, n], batches = 1 }: Product, { size }: Tiling): number =>
  batches * Math.ceil(m / size) * Math.ceil(n / size);

/** Few tiles in a launch are split along their depth. */
function splitsOf({ sizes }: Product, { leastSplitDepth }: Tiling, tilesInLaunch: number): number {
  const wanted = ENOUGH_BLOCKS / Math.max(1, tilesInLaunch);
  return clamp(Math.floor(Math.min(wanted, sizes[2] / leastSplitDepth)), 1, MOST_SPLITS);
}

/** Calls `launch` with the products' structs and their number of blocks. */
function withPlan(
  cuda: CudaBackend,
  products: readonly Product[],
  tiling: Tiling,
  launch: (structs: Struct[], blocks: number) => void,
): void {
  const tiles = products.map((product) => tilesOf(product, tiling));
  const allTiles = tiles.reduce((a, b) => a + b);
  const splits = products.map((product) => splitsOf(product, tiling, allTiles));
  const blocks = tiles.reduce((all, count, i) => all + count * splits[i], 0);
  const partSize = tiling.size * (tiling.size + 1);
  withScratch(cuda, splits.some((count) => count > 1) ? [[blocks, partSize]] : [], (parts) => {
    let firstBlock = 0;
    const structs = products.map((product, i) => {
      const { sizes, a, b, c, cStride = sizes[1], bias, biasStride = 0, gate, aRowSums } = product;
      const first = firstBlock;
      firstBlock += tiles[i] * splits[i];
      const meeting = Meeting(parts && cuda.address(parts, first * partSize), cuda.counters + 4 * first);
      const isAligned = areFours([sizes[1], cStride, biasStride], [c, bias, gate]);
      // prettier-ignore
      return ProductStruct(
        a.at, b.at, c, bias, gate, aRowSums, meeting, ...sizes, ...stridesOf(product), cStride, biasStride,
        a.batchStride ?? 0, b.batchStride ?? 0, splits[i], first, product.accumulates ?? false, isAligned, product.slope ?? 1,
      );
    });
    launch(structs, blocks);
  });
}

const tilingsOf = (cuda: CudaBackend): Record<'small' | 'large', Tiling> =>
  TILINGS[cuda.usesBf16 ? 'bf16' : 'float32'];

const inPrecision = (cuda: CudaBackend, name: string): string => (cuda.usesBf16 ? inBf16(name) : name);

const formOf = ({ a, b }: Product): string => (a.transposed ? 'T' : 'N') + (b.transposed ? 'T' : 'N');

function tileSizeFor(cuda: CudaBackend, product: Product): 'small' | 'large' {
  const [{ small, large }, [m, n]] = [tilingsOf(cuda), product.sizes];
  const tiles = tilesOf(product, large);
  const fillsCard =
    Math.min(m, n) > small.size && tiles * splitsOf(product, large, tiles) >= LEAST_LARGE_BLOCKS;
  return fillsCard && formOf(product) !== 'TT' && (!cuda.usesBf16 || readsFours(product)) ? 'large' : 'small';
}

export function multiply(cuda: CudaBackend, product: Product): void {
  const size = tileSizeFor(cuda, product);
  withPlan(cuda, [product], tilingsOf(cuda)[size], ([own], blocks) =>
    cuda.launch(inPrecision(cuda, `product.${size}${formOf(product)}`), blocks, own),
  );
}

/** For a kernel that reads its operands in a way of its own, which `rule` describes. */
export function multiplyBy(cuda: CudaBackend, name: string, rule: Struct, product: Product): void {
  withPlan(cuda, [product], tilingsOf(cuda).small, ([own], blocks) =>
    cuda.launch(inPrecision(cuda, name), blocks, own, rule),
  );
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

/** Products that all transpose A, or all B. Those of small tiles go eight to a launch. */
export function multiplyTogether(cuda: CudaBackend, products: readonly Product[]): void {
  const small = products.filter((product) => tileSizeFor(cuda, product) === 'small');
  for (const product of products) if (!small.includes(product)) multiply(cuda, product);
  for (let first = 0; first < small.length; first += MOST_IN_GROUP) {
    withPlan(cuda, small.slice(first, first + MOST_IN_GROUP), tilingsOf(cuda).small, (structs, blocks) => {
      const padded = Array.from({ length: MOST_IN_GROUP }, (_, i) => structs[i] ?? structs[0]);
      cuda.launch(
        inPrecision(cuda, `product.grouped${formOf(small[0])}`),
        blocks,
        Products(...padded, structs.length),
      );
    });
  }
}
