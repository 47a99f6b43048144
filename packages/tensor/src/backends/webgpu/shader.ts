// A compute shader as the kernels write it: a body with named arrays and numbers, around which the rest is generated.
import type * as tf from '@tensorflow/tfjs';

export type HostArray = Float32Array | Int32Array;

/** Uploaded once, for as long as the array lives. It must not change. */
export class Constant {
  constructor(readonly array: HostArray) {}
}

export type Readable = tf.TensorInfo | HostArray | Constant;

/** The body sees `group` and `lane`, and `index` (group * THREADS + lane). Numbers are members of `p`. */
export interface Shader {
  /** One left undefined is not declared. */
  readonly read?: Readonly<Record<string, Readable | undefined>>;
  readonly write: Readonly<Record<string, tf.TensorInfo | undefined>>;
  /** Tensors among `read` that are seen as i32. A GPU may take the bits of a denormal f32 for zero. */
  readonly asBits?: readonly string[];
  readonly ints?: Readonly<Record<string, number>>;
  readonly floats?: Readonly<Record<string, number>>;
  /** Functions and workgroup variables. */
  readonly declarations?: string;
  readonly body: string;
}

export const THREADS = 64;

const typeOf = (given: Readable): string =>
  (given instanceof Constant ? given.array : given) instanceof Int32Array ? 'i32' : 'f32';

export function bindingsOf({
  read = {},
  write,
}: Shader): { name: string; given: Readable; access: string }[] {
  return Object.entries({ read, read_write: write }).flatMap(([access, arrays]) =>
    Object.entries(arrays).flatMap(([name, given]) => (given ? [{ name, given, access }] : [])),
  );
}

/** `ints` has `groups`, the number of workgroups, which are laid out in two dimensions. */
export function sourceOf(shader: Shader, ints: object, threads: number): string {
  const bindings = bindingsOf(shader);
  const members = [
    ...Object.keys(ints).map((name) => `${name}: i32`),
    ...Object.keys(shader.floats ?? {}).map((name) => `${name}: f32`),
  ];
  const arrays = bindings.map(
    ({ name, given, access }, i) =>
      `@group(0) @binding(${i + 1}) var<storage, ${access}> ${name}: array<${shader.asBits?.includes(name) ? 'i32' : typeOf(given)}>;`,
  );
  return `
    const THREADS = ${threads};
    struct Numbers { ${members.join(', ')} }
    @group(0) @binding(0) var<uniform> p: Numbers;
    ${arrays.join('\n')}
    ${shader.declarations ?? ''}
    @compute @workgroup_size(THREADS)
    fn main(@builtin(workgroup_id) place: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(local_invocation_index) local: u32) {
      ${bindings.map(({ name }) => `_ = &${name};`).join(' ')}
      let group = i32(place.y * grid.x + place.x);
      let lane = i32(local);
      let index = group * THREADS + lane;
      if (group >= p.groups) { return; }
      ${shader.body}
    }`;
}

/** `sumOverLanes` and `largestOverLanes`, which every lane of a workgroup must call together. Their order is fixed. */
export const OVER_LANES = [
  'var<workgroup> byLane: array<f32, THREADS>;',
  ...Object.entries({ sum: 'a + b', largest: 'max(a, b)' }).map(
    ([name, combined]) => `
    fn ${name}OverLanes(lane: i32, value: f32) -> f32 {
      workgroupBarrier();
      byLane[lane] = value;
      for (var half = THREADS / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if (lane < half) { let a = byLane[lane]; let b = byLane[lane + half]; byLane[lane] = ${combined}; }
      }
      workgroupBarrier();
      return byLane[0];
    }`,
  ),
].join('\n');

/** `kept(i)` is the factor of ops/dropout.ts for element i. It needs `p.rate` and `p.seed`. */
export const KEPT = `
  fn kept(i: i32) -> f32 {
    if (p.rate == 0) { return 1; }
    var word = bitcast<u32>(i) * 0x9e3779b1u + bitcast<u32>(p.seed);
    word = (word ^ (word >> 16)) * 0x7feb352du;
    word = (word ^ (word >> 15)) * 0x846ca68bu;
    return select(1 / (1 - p.rate), 0.0, (word >> 8) < u32(p.rate * 16777216));
  }`;

/** The built-in tanh overflows on some drivers. */
export const SIGMOID = 'fn sigmoid(x: f32) -> f32 { return 1 / (1 + exp(min(-x, 80))); }';
