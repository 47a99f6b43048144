// A convolution is a matrix product with the images' patches, which exist for a slice of the pooling windows at a time.
// So the weight's gradient is a tiled product too, and no thread walks a whole batch.
// N images of H by W pixels and C channels; F filters of K by K. A row is one place in one pooling window.
import type * as tf from '@tensorflow/tfjs';
import { Convolution, type ConvolutionRule } from '../../../ops/convolution.js';
import { withScratch } from '../../backend.js';
import { type GpuBackend, kernel } from '../backend.js';
import { multiply } from './product.js';
import { sumRows } from './sums.js';

const MOST_SLICE_VALUES = 2 ** 23;

/** The shaders' numbers. An image has `down` by `across` windows, and the slice has `windows` from `first` on. */
type Slice = Record<
  'H' | 'W' | 'C' | 'F' | 'K' | 'padding' | 'stride' | 'pool' | 'down' | 'across' | 'first' | 'windows',
  number
>;

/** Calls `work` with each slice, and with room for its patches [rows, C * K * K] and its sums [rows, F]. */
function eachSlice(
  backend: GpuBackend,
  { input, weight }: Record<'input' | 'weight', tf.TensorInfo>,
  { padding, stride, pool }: ConvolutionRule,
  work: (slice: Slice, patches: tf.TensorInfo, sums: tf.TensorInfo) => void,
): void {
  const [[N, H, W, C], [F, , K]] = [input.shape, weight.shape];
  const [down, across] = [H, W].map((side) =>
    Math.floor((Math.floor((side + 2 * padding - K) / stride) + 1) / pool),
  );
  const most = Math.ceil(MOST_SLICE_VALUES / (pool * pool * Math.max(F, C * K * K)));
  for (let first = 0; first < N * down * across; first += most) {
    const windows = Math.min(most, N * down * across - first);
    const slice = { H, W, C, F, K, padding, stride, pool, down, across, first, windows };
    const shapes = [C * K * K, F].map((width) => [windows * pool * pool, width]);
    withScratch(backend, shapes, (patches, sums) => work(slice, patches, sums));
  }
}

function cutPatches(backend: GpuBackend, slice: Slice, input: tf.TensorInfo, patches: tf.TensorInfo): void {
  backend.forEach(patches.shape[0] * patches.shape[1], {
    read: { input },
    write: { patches },
    ints: slice,
    body: `
      let row = index / (p.C * p.K * p.K);
      let window = p.first + row / (p.pool * p.pool);
      let y = (window / p.across % p.down * p.pool + row / p.pool % p.pool) * p.stride + index / p.K % p.K - p.padding;
      let x = (window % p.across * p.pool + row % p.pool) * p.stride + index % p.K - p.padding;
      var value = 0.0;
      if (y >= 0 && y < p.H && x >= 0 && x < p.W) {
        value = input[((window / (p.down * p.across) * p.H + y) * p.W + x) * p.C + index / (p.K * p.K) % p.C];
      }
      patches[index] = value;`,
  });
}

const outputAt = ({ flatten }: ConvolutionRule): string => `
  fn outputAt(window: i32, f: i32) -> i32 {
    let inImage = p.down * p.across;
    return ${flatten ? '(window / inImage * p.F + f) * inImage + window % inImage' : 'window * p.F + f'};
  }`;

/** As in PyTorch, the first of equal values wins, and a NaN beats everything. A compiler may assume that x == x. */
const POOL = `
  let start = index / p.F * p.pool * p.pool * p.F + index % p.F;
  var best = sums[start];
  var winner = 0;
  for (var i = 1; i < p.pool * p.pool; i++) {
    let value = sums[start + i * p.F];
    if (value > best || (bitcast<u32>(value) & 0x7fffffffu) > 0x7f800000u) { best = value; winner = i; }
  }`;

/** Each pixel of the slice's images gathers from the patches that cover it. An image may span slices. */
const GATHER_PIXEL = `
  let inImage = p.down * p.across;
  let at = p.first / inImage * p.H * p.W * p.C + index;
  let image = at / (p.H * p.W * p.C);
  var sum = 0.0;
  if (image * inImage < p.first) { sum = inputGradient[at]; }
  for (var tap = 0; tap < p.K * p.K; tap++) {
    let corner = vec2i(at / p.C % p.W - tap % p.K, at / (p.C * p.W) % p.H - tap / p.K) + p.padding;
    let spot = corner / p.stride;
    let cell = spot / p.pool;
    let window = image * inImage + cell.y * p.across + cell.x - p.first;
    if (any(corner < vec2i()) || any(spot * p.stride != corner) || any(cell >= vec2i(p.across, p.down))) { continue; }
    if (window < 0 || window >= p.windows) { continue; }
    let row = (window * p.pool + spot.y % p.pool) * p.pool + spot.x % p.pool;
    sum += patches[(row * p.C + at % p.C) * p.K * p.K + tap];
  }
  inputGradient[at] = sum;`;

export const convolutionKernels = [
  kernel(Convolution, {
    accepts: (_, { input }) => input.shape[0] > 0,

    forward: (backend, { input, weight, bias, output, winners }, rule) =>
      eachSlice(backend, { input, weight }, rule, (slice, patches, sums) => {
        const [rows, taps] = patches.shape;
        cutPatches(backend, slice, input, patches);
        multiply(backend, {
          sizes: [rows, slice.F, taps],
          a: { tensor: patches },
          b: { tensor: weight, stride: taps, transposed: true },
          c: sums,
          bias,
        });
        backend.forEach(slice.windows * slice.F, {
          read: { sums },
          write: { output, winners },
          ints: slice,
          declarations: outputAt(rule),
          body: `${POOL}
            ${rule.activation === 'relu' ? 'if (best <= 0) { best = 0; winner = -1; }' : ''}
            let at = outputAt(p.first + index / p.F, index % p.F);
            output[at] = best;
            winners[at] = f32(winner);`,
        });
      }),

    backward: (backend, { input, weight, winners }, rule, { outputGradient, gradients, needs }) =>
      eachSlice(backend, { input, weight }, rule, (slice, patches, slopes) => {
        const [[rows, taps], { H, W, C, F, down, across, first, windows }] = [patches.shape, slice];
        backend.forEach(rows * F, {
          read: { outputGradient, winners },
          write: { slopes },
          ints: slice,
          declarations: outputAt(rule),
          body: `
            let area = p.pool * p.pool;
            let at = outputAt(p.first + index / p.F / area, index % p.F);
            slopes[index] = select(0.0, outputGradient[at], i32(winners[at]) == index / p.F % area);`,
        });
        cutPatches(backend, slice, input, patches);
        multiply(backend, {
          sizes: [F, taps, rows],
          a: { tensor: slopes, transposed: true },
          b: { tensor: patches },
          c: gradients.weight,
          accumulate: first > 0,
        });
        if (gradients.bias) sumRows(backend, slopes, gradients.bias, first > 0);
        if (!needs('input')) return;
        multiply(backend, {
          sizes: [rows, taps, F],
          a: { tensor: slopes },
          b: { tensor: weight, stride: taps },
          c: patches,
        });
        const images = Math.ceil((first + windows) / (down * across)) - Math.floor(first / (down * across));
        backend.forEach(images * H * W * C, {
          read: { patches },
          write: { inputGradient: gradients.input },
          ints: slice,
          body: GATHER_PIXEL,
        });
      }),
  }),
];
