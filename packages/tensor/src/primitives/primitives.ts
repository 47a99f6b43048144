// The few things that a backend must do for TensorFlow.js's stock kernels to run on it. src/stock is written on them.
import type * as tf from '@tensorflow/tfjs';
import { type Backend, currentBackend } from '../backends/backend.js';
import type { Program } from './program.js';

/** A tensor's values from number `offset` on, with a step along each axis of some shape. A step of 0 broadcasts. */
export interface View {
  readonly tensor: tf.TensorInfo;
  readonly offset: number;
  readonly strides: readonly number[];
}

export const MOST_AXES = 6;

/** Stored by rows, which are `stride` apart, as are the matrices of a batch by `batchStride`. */
export interface Matrix {
  readonly tensor: tf.TensorInfo;
  readonly offset?: number;
  readonly stride: number;
  readonly batchStride?: number;
  /** Whether it is stored as the transpose of what is multiplied. */
  readonly transposed?: boolean;
  /** Only for B, whole and not in a batch: it is a `FrozenMatrix`'s bf16, which `stride` counts. */
  readonly isPacked?: boolean;
}

/** C [m, n] = A [m, k] B [k, n]. The matrices of C follow each other. */
export interface MatrixProduct {
  readonly sizes: readonly [m: number, n: number, k: number];
  readonly a: Matrix;
  readonly b: Matrix;
  readonly c: Pick<Matrix, 'tensor' | 'offset' | 'stride'>;
  readonly batches?: number;
  readonly accumulates?: boolean;
  /** [m, n], which is added to the product. Not with `accumulates`. */
  readonly residual?: tf.TensorInfo;
}

/** A tensor seen as three axes, of which the middle one is worked along. */
export type Around = readonly [outer: number, length: number, inner: number];

/** In the order of `Reduction` in native/reduce.h and cuda/axes.cu. The last two give int32 places. */
export const REDUCTIONS = ['sum', 'max', 'min', 'argMax', 'argMin'] as const;
export type Reduction = (typeof REDUCTIONS)[number];

/**
 * A filter that slides over images [images, height, width, channels] to give [images, rows, columns, filters]. In
 * the order of `Window` in native/window.h and cuda/window.cuh.
 */
// prettier-ignore
export type Window = readonly [
  images: number, height: number, width: number, channels: number, rows: number, columns: number, filters: number,
  sizeY: number, sizeX: number, strideY: number, strideX: number, dilationY: number, dilationX: number,
  top: number, left: number,
];

/**
 * A weight is [sizeY, sizeX, channels, filters], or for `depthwise` [sizeY, sizeX, channels]. The operands are the
 * input and the weight; for a gradient, the output's gradient and whichever of those two it is not the gradient of.
 * `maxPool` takes the input twice, and its gradient the output's gradient and the input.
 */
export type Slide =
  `${'conv2d' | 'depthwise'}${'' | 'InputGradient' | 'WeightGradient'}` | 'maxPool' | 'maxPoolGradient';

/** Tensors are float32 unless said otherwise, and never empty. Sums are added in an order that the shapes alone fix. */
export interface Primitives {
  /**
   * Runs a program at every place of a shape, whose axes are innermost first. Arrays may be float32, int32 or bool,
   * and are converted from and to the type that it computes in. An output may be the same view as an input.
   */
  evaluate(
    program: Program,
    lengths: readonly number[],
    inputs: readonly (View | number)[],
    outputs: readonly View[],
    inIntegers: boolean,
  ): void;
  /** Of float32 or int32. */
  reduce(reduction: Reduction, sizes: Around, input: tf.TensorInfo, output: tf.TensorInfo): void;
  /** Running sums of float32 or int32. */
  scan(
    sizes: Around,
    exclusive: boolean,
    reverse: boolean,
    input: tf.TensorInfo,
    output: tf.TensorInfo,
  ): void;
  /** [outer, ids, inner] from float32 or int32 [outer, length, inner]. An int32 id out of range gives zeros. */
  gather(sizes: Around, ids: tf.TensorInfo | Int32Array, input: tf.TensorInfo, output: tf.TensorInfo): void;
  /** Adds row i of `values` to row ids[i] of `sums` [rows, width], in order and from zero. Other ids are left out. */
  scatterAdd(shape: readonly number[], ids: Int32Array, values: tf.TensorInfo, sums: tf.TensorInfo): void;
  multiply(product: MatrixProduct): void;
  slide(name: Slide, window: Window, a: tf.TensorInfo, b: tf.TensorInfo, output: tf.TensorInfo): void;
}

/** A backend with primitives, which can also allocate int32 and bool. */
export interface Machine extends tf.KernelBackend, Backend {
  readonly primitives: Primitives;
  allocate(shape: number[], dtype?: tf.DataType): tf.TensorInfo;
  /** An int32 tensor's values, not copied, if they can be had with no wait. */
  peekIntegers(tensor: tf.TensorInfo): Int32Array | undefined;
}

/** The current backend, if it has primitives. */
export function currentMachine(): Machine | undefined {
  const backend = currentBackend() as Partial<Machine>;
  return backend.primitives && (backend as Machine);
}
