// The matrix product. A workgroup takes a tile of 64 by 64, each thread 4 by 4 of it, through slices of 16 along k.
import type * as tf from '@tensorflow/tfjs';
import { withScratch } from '../../backend.js';
import type { GpuBackend } from '../backend.js';
import { sumRows } from './sums.js';

const [TILE, SLICE] = [64, 16];
/** A long product with few tiles is also split along k, into parts of this depth. */
const [PART_DEPTH, FEW_TILES] = [1024, 64];
const HEAVY_PRODUCT = 2 ** 30;

/** Row-major rows of a tensor, or their transpose. */
export interface Matrix {
  readonly tensor: tf.TensorInfo;
  readonly offset?: number;
  /** The tensor's last axis, unless given. */
  readonly stride?: number;
  readonly transposed?: boolean;
}

export interface Product {
  readonly sizes: readonly [m: number, n: number, k: number];
  readonly a: Matrix;
  readonly b: Matrix;
  /** Its stride is n. */
  readonly c: tf.TensorInfo;
  readonly cOffset?: number;
  readonly bias?: tf.TensorInfo;
  readonly accumulate?: boolean;
  /** The slope below zero, if there is an activation. */
  readonly leak?: number;
  /** [m]: the bias gradient, when a is a transposed output gradient. */
  readonly aRowSums?: tf.TensorInfo;
}

/** Neighbouring lanes read neighbouring addresses, whichever way the matrix lies. */
function loadSlice(name: string, corner: string, limit: string, runsAlongK: boolean): string {
  return `
    for (var i = lane; i < ${TILE * SLICE}; i += THREADS) {
      let across = ${runsAlongK ? `i / ${SLICE}` : `i % ${TILE}`};
      let along = ${runsAlongK ? `i % ${SLICE}` : `i / ${TILE}`};
      let outer = ${corner} + across;
      let inner = depth + along;
      var value = 0.0;
      if (outer < ${limit} && inner < end) {
        value = ${name}[p.${name}Offset + ${runsAlongK ? `outer * p.${name}Stride + inner` : `inner * p.${name}Stride + outer`}];
      }
      ${name}Slice[along][across] = value;
    }`;
}

function multiplyInParts(backend: GpuBackend, product: Product, parts: number): void {
  const {
    sizes: [m, n, k],
    a,
    b,
    c,
    cOffset = 0,
    bias,
    accumulate,
    leak,
    aRowSums,
  } = product;
  const strideOf = ({ stride, tensor }: Matrix): number => stride ?? tensor.shape[tensor.shape.length - 1];
  const [down, across] = [Math.ceil(m / TILE), Math.ceil(n / TILE)];
  const four = (name: string, at: string): string =>
    `vec4f(${[0, 1, 2, 3].map((i) => `${name}Slice[i][${at} + ${16 * i}]`).join(', ')})`;
  const shader = {
    read: { a: a.tensor, b: b.tensor, bias },
    write: { c, aRowSums },
    ints: {
      m,
      n,
      k,
      down,
      across,
      partDepth: parts > 1 ? PART_DEPTH : k,
      aOffset: a.offset ?? 0,
      aStride: strideOf(a),
      bOffset: b.offset ?? 0,
      bStride: strideOf(b),
      cOffset,
    },
    floats: { leak: leak ?? 0 },
    declarations: ['a', 'b']
      .map((name) => `var<workgroup> ${name}Slice: array<array<f32, ${TILE + 1}>, ${SLICE}>;`)
      .join('\n'),
    body: `
      let left = group % p.across * ${TILE};
      let top = group / p.across % p.down * ${TILE};
      let part = group / (p.across * p.down);
      let end = min(p.k, (part + 1) * p.partDepth);
      let x = lane % 16;
      let y = lane / 16;
      var sums = mat4x4f();
      var rowSums = vec4f();
      for (var depth = part * p.partDepth; depth < end; depth += ${SLICE}) {
        ${loadSlice('a', 'top', 'p.m', !a.transposed)}
        ${loadSlice('b', 'left', 'p.n', Boolean(b.transposed))}
        workgroupBarrier();
        for (var i = 0; i < ${SLICE}; i++) {
          let u = ${four('a', 'y')};
          let v = ${four('b', 'x')};
          sums += mat4x4f(u.x * v, u.y * v, u.z * v, u.w * v);
          ${aRowSums ? 'rowSums += u;' : ''}
        }
        workgroupBarrier();
      }
      for (var i = 0; i < 4; i++) {
        let row = top + y + 16 * i;
        if (row >= p.m) { break; }
        ${aRowSums ? 'if (left + x == 0) { aRowSums[row] = rowSums[i]; }' : ''}
        for (var j = 0; j < 4; j++) {
          let column = left + x + 16 * j;
          if (column >= p.n) { break; }
          let at = p.cOffset + (part * p.m + row) * p.n + column;
          let sum = sums[i][j]${bias ? ' + bias[column]' : ''}${accumulate ? ' + c[at]' : ''};
          c[at] = ${leak === undefined ? 'sum' : 'select(sum, sum * p.leak, sum < 0)'};
        }
      }`,
  };
  backend.forGroups(parts * down * across, shader, 256);
  if (m * n * k > HEAVY_PRODUCT) backend.submit();
}

export function multiply(backend: GpuBackend, product: Product): void {
  const [m, n, k] = product.sizes;
  const isPlain = !product.bias && !product.aRowSums && product.leak === undefined && !product.cOffset;
  const parts =
    isPlain && Math.ceil(m / TILE) * Math.ceil(n / TILE) < FEW_TILES ? Math.ceil(k / PART_DEPTH) : 1;
  if (parts <= 1) return multiplyInParts(backend, product, 1);
  withScratch(backend, [[parts, m, n]], (partial) => {
    multiplyInParts(backend, { ...product, c: partial, accumulate: false }, parts);
    sumRows(backend, partial, product.c, product.accumulate);
  });
}
