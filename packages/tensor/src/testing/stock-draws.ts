// Seeded shapes and values for the cases of stock-cases.ts.
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';

const SPECIAL = [NaN, Infinity, -Infinity, 0, -0, 1, -1];
const EXTREME_INTEGERS = [2 ** 31 - 1, -(2 ** 31), 2 ** 24 + 1, 2 ** 24, -(2 ** 24) - 1, 0];

/** Each turns two numbers in [0, 1) into a value. */
const KINDS = {
  plain: ['float32', (u) => 4 * u - 2],
  positive: ['float32', (u) => 0.1 + 2 * u],
  /** With ties, and values on the kinks of functions. */
  halves: ['float32', (u) => Math.floor(u * 29) / 2 - 7],
  /** NaN and infinity are rare enough for a sum to escape them. */
  spoilt: ['float32', (u, v, size) => (v * size < 1.5 ? SPECIAL[Math.floor(u * 3)] : 4 * u - 2)],
  gaps: ['float32', (u, v, size) => (v * size < 1.5 ? NaN : 4 * u - 2)],
  special: ['float32', (u, v) => (v < 0.6 ? SPECIAL[Math.floor(u * SPECIAL.length)] : 4 * u - 2)],
  wide: ['float32', (u, v) => (2 * u - 1) * 10 ** (24 * v - 12)],
  /** Past where an exponential overflows. */
  large: ['float32', (u) => 220 * u - 110],
  small: ['int32', (u) => Math.floor(u * 11) - 5],
  huge: ['int32', (u, v) => (v < 0.5 ? EXTREME_INTEGERS[Math.floor(u * 6)] : (u * 2 ** 32) | 0)],
  bool: ['bool', (u) => u < 0.5],
  mostlyTrue: ['bool', (u, _, size) => u * size > 1.5],
  mostlyFalse: ['bool', (u, _, size) => u * size < 1.5],
};

export const FLOATS = ['plain', 'halves', 'special', 'wide', 'large'];
export const ANY = [...FLOATS, 'small', 'huge', 'bool'];

const ARRAYS = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };
export const sizeOf = tf.util.sizeFromShape;
export const times = (length, make) => Array.from({ length }, (_, i) => make(i));

class Draw {
  constructor(seed, size = 0) {
    this.state = seed;
    /** The least size of a large draw's tensors, which cross the boundaries of chunks and threads. */
    this.size = size;
    this.isLarge = size > 0;
  }

  unit() {
    this.state = (this.state + 0x9e3779b9) | 0;
    const mixed = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((again ^ (again >>> 16)) >>> 0) / 2 ** 32;
  }

  between = (least, most) => least + Math.floor(this.unit() * (most - least + 1));
  among = (...options) => options[this.between(0, options.length - 1)];
  flag = () => this.among(false, true);
  rarely = () => !this.isLarge && this.unit() < 0.08;
  shuffled = (list) =>
    list
      .map((item) => [this.unit(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  axis = ({ length }) => this.between(-length, length - 1);
  axes = (shape) =>
    this.shuffled([...shape.keys()])
      .filter(this.flag)
      .map((axis) => axis - this.among(0, shape.length));
  length = () => (this.rarely() ? 0 : this.among(1, 1, 2, 3, 4, 5));

  shape(leastRank = 0, mostRank = 5) {
    const shape = times(this.between(Math.max(leastRank, Number(this.isLarge)), mostRank), this.length);
    if (shape.length === 0) return shape;
    const axis = this.between(0, shape.length - 1);
    if (this.isLarge)
      shape[axis] = Math.ceil(this.between(this.size, 1.3 * this.size) / sizeOf(shape.with(axis, 1)));
    else if (sizeOf(shape) < 30) shape[axis] *= this.among(1, 1, 8, 17, 67);
    return shape;
  }

  /** A shape that broadcasts to `shape`. */
  within = (shape) =>
    this.flag() ? shape : shape.slice(this.between(0, shape.length)).map((length) => this.among(1, length));

  values(shape, ...kinds) {
    const kind = this.among(...kinds);
    const [dtype, make] = KINDS[kind];
    const values = new ARRAYS[dtype](sizeOf(shape));
    for (let i = 0; i < values.length; i++) values[i] = make(this.unit(), this.unit(), values.length);
    return { shape, dtype, kind, values };
  }

  ids = (shape, least, most) => ({
    shape,
    dtype: 'int32',
    values: Int32Array.from(times(sizeOf(shape), () => this.between(least, most))),
  });
}

/** `small` draws and then `large` ones of `size` values or more, which depend on `name` alone. */
export function drawsFor(name, small, large, size) {
  const seed = [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, 0);
  const seeds = fc.sample(fc.integer(), { seed, numRuns: small + large, unbiased: true });
  return seeds.map((own, i) => new Draw(own, i < small ? 0 : size));
}

/** Stands in for Math.random. */
export function seeded(seed) {
  const draw = new Draw(seed);
  return () => draw.unit();
}
