// The matrix product beside PyTorch's, in GFLOP/s, on the models' shapes and in every transposition.
import { type BenchOptions, median } from './harness.js';
import { row, runPython } from './peer.js';

/** Rows, inputs and outputs of the dense layers of the converter, Llama, the classifier and GRP. */
const LAYERS = [
  '256x512x1024',
  '256x1024x2048',
  '256x2048x1024',
  '256x1024x512',
  '1024x288x768',
  '1024x288x32000',
  '4096x64x172',
  '128x3136x128',
  '512x128x128',
];
const PRODUCTS = ['x Wᵀ', 'dy W', 'dyᵀ x'];
const SECONDS = 0.15;

export async function matmul({ threads, turns }: BenchOptions): Promise<void> {
  const [tf, { useDevice }] = await Promise.all([import('@tensorflow/tfjs'), import('@millrace/tensor')]);
  await useDevice({ device: 'cpu', threads });

  function ratesOf(layer: string): number[] {
    const [rows, inputs, outputs] = layer.split('x').map(Number);
    const noise = (height: number, width: number): Float32Array =>
      new Float32Array(height * width).map(Math.random);
    return tf.tidy(() => {
      const [x, w, dy] = [
        [rows, inputs],
        [outputs, inputs],
        [rows, outputs],
      ].map(([height, width]) => tf.tensor2d(noise(height, width), [height, width]));
      return [() => tf.matMul(x, w, false, true), () => tf.matMul(dy, w), () => tf.matMul(dy, x, true)].map(
        (product) => {
          product().dispose();
          const times: number[] = [];
          for (const end = performance.now() + 1000 * SECONDS; times.length < 3 || performance.now() < end;) {
            const start = performance.now();
            product().dispose();
            times.push(performance.now() - start);
          }
          return (2 * rows * inputs * outputs) / median(times) / 1e6;
        },
      );
    });
  }

  // Shape by shape, so that the two sides of a ratio meet the same machine.
  const rows = LAYERS.flatMap((layer) => {
    const measured = Array.from({ length: turns }, () => ({
      theirs: runPython<{ rates: number[] }>('matmul_peer.py', [threads, SECONDS, layer]).rates,
      ours: ratesOf(layer),
    }));
    return PRODUCTS.map((product, i) => [
      `${layer} ${product}`,
      row(measured.map(({ ours, theirs }) => [ours[i], theirs[i]])),
    ]);
  });
  console.table(Object.fromEntries(rows));
}
