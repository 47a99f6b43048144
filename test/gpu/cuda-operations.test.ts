// Each operation and gradient on the CUDA stand-in beside the CPU. Every tensor is an allocation of its own here, so
// a step past its end or a read of what was never written is caught.
import { crossEntropy, linear, linearCrossEntropy, lookup, rmsNorm, useDevice } from '@millrace/tensor';
import {
  compareWithCpu,
  hasFastBf16,
  layerNormGelu,
  loadCudaKernels,
  OPERATION_TOLERANCE,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { drawn, posing } from '#support/cuda.js';
import * as cases from '../../packages/tensor/dist/comparison/cases.js';
import { convolutionCases, linkCases } from '../../packages/tensor/dist/comparison/graph-cases.js';
import { labelsOf, noise, picks, traced } from '../../packages/tensor/dist/comparison/inputs.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';

Object.assign(process.env, posing({}, { MILLRACE_CUDA_POOL: '0' }).env);

async function expectAgreement(named) {
  const results = await compareWithCpu('cuda', named);
  expect(results.length).toBeGreaterThan(0);
  expect(results.filter(({ error }) => !(error < OPERATION_TOLERANCE))).toEqual([]);
}

test('the cases of "setup cuda" agree, and launch every kernel', async () => {
  await expectAgreement();
  expect(Object.keys(takeCounters().kernels)).toHaveLength(loadCudaKernels());
});

const SIZES = [1, 2, 7, 10, 16, 33, 64, 65, 172];
const offsetsOf = (lengths) => lengths.reduce((ends, length) => [...ends, ends.at(-1) + length], [0]);

// prettier-ignore
test.each(Object.entries({
  linear: [25, (among) => cases.linearCase([among(...SIZES, 700), among(...SIZES), among(...SIZES)], among(undefined, 'none', 'relu', 'leaky_relu'))],
  // On this card a matrix of 73 units or more passes through shared memory in bands.
  GRU: [8, (among) => cases.gruCase(among(1, 5, 32, 64, 73, 130), among(1, 2, 3), offsetsOf([among(0, 1), among(1, 6), among(0, 3)]))],
  'GRU classifier': [6, (among) => cases.gruClassifierCase([among(3, 64), among(1, 2, 5), among(9, 128), among(6, 24)], offsetsOf([among(1, 30), 2, among(0, 50)]))],
  attention: [14, (among) => {
    const [queries, keyHeads] = [among(1, 5, 31, 64, 65, 130), among(1, 2)];
    return cases.attentionCase([among(1, 2), queries, queries + among(1, 2, 40), keyHeads * among(1, 3), keyHeads, among(2, 8, 12, 24, 48, 64, 100)], among(0, 0.3));
  }],
  convolution: [16, (among) => cases.convolutionCase([among(1, 3), among(11, 14), among(11, 17), among(1, 3, 16)], [among(1, 7, 32, 66), among(1, 2, 3, 5)], {
    padding: among(0, 1, 2), stride: among(1, 1, 2, 3), pool: among(1, 2, 3), activation: among('none', 'relu'), flatten: among(true, false),
  })],
  rows: [8, (among) => {
    const [rows, width] = [among(1, 9, 130), among(3, 10, 172, 513, 2100)];
    return {
      RMSNorm: traced([[rows, width], [width]], (x, gain) => rmsNorm(x, gain)),
      'layer norm': traced([[rows, width], [width], [width]], (x, gain, bias) => layerNormGelu(x, gain, bias, { rate: 0.1, seed: 1 })),
      'cross-entropy': traced([[rows, width]], (logits) => crossEntropy(logits.mul(3), labelsOf(rows, width))),
      lookup: traced([[3, width]], (table) => lookup(table, picks(rows, 3))),
    };
  }],
  graph: [6, (among) => convolutionCases([among(1, 3, 40), among(2, 37), among(3, 70), among(2, 19), among(2, 32, 70), among(40, 2500)], among(0, 0.2))],
  links: [8, (among) => linkCases([among(1, 2, 11), among(1, 37), among(2, 70), among(2, 32, 45), among(3, 9, 400)], among(true, false))],
}))('%s agrees over awkward shapes', (key, [count, make]) => expectAgreement(drawn(count, key, make)));

test('sizes that take other paths agree', () =>
  expectAgreement({
    'a weight gradient in large tiles': cases.linearCase([3, 1412, 1410], 'none'),
    'more sequences than blocks': cases.gruCase(2, 1, offsetsOf(Array(600).fill(2))),
    'more units than threads': cases.gruCase(260, 1, [0, 3]),
    'a head too wide for the kernels': cases.attentionCase([1, 3, 3, 1, 1, 130], 0.1),
    'a cache too wide for the kernels': cases.cachedAttentionCase([1, 1, 130], [2, 1]),
    'attention with no cache': cases.attentionCase([2, 130, 130, 2, 1, 8], 0.1),
    'more targets than a card has warps': convolutionCases([2, 9000, 5, 2, 3, 500], 0)[
      'sparse product, dense input'
    ],
    'logits in slices': traced(
      [
        [8200, 3],
        [5, 3],
      ],
      (x, w) => linearCrossEntropy(x, w, labelsOf(8200, 5)),
    ),
    'masked logits': traced([[9, 70]], (logits) =>
      crossEntropy(
        logits.add(tf.tensor(Array.from({ length: 70 }, (_, i) => (i < 40 ? -Infinity : 0)))),
        picks(9, 30).map((i) => 40 + i),
      ),
    ),
    'long lines, which are reduced in chunks': () => {
      const [flat, tall] = [noise([2, 70_001]).add(1), noise([2, 1500, 3]).add(0)];
      return [
        flat.sum(1),
        flat.max(),
        flat.argMax(1),
        tall.min(1),
        tall.mul(9).cast('int32').sum(1),
        tall.greater(0.999).any(1),
      ];
    },
    'an upload of several chunks': () => [noise([5_000_001]).slice(17, 99), noise([1_100_001]).neg()],
  }));

// prettier-ignore
test('stock operations agree, whether they run on the card or on the host', () =>
  expectAgreement({
    ...Object.fromEntries(['neg', 'abs', 'square', 'exp', 'tanh', 'sigmoid', 'softplus', 'relu', 'sin'].map((name) =>
      [name, traced([[3, 5]], (x) => x.mul(3)[name]())])),
    ...Object.fromEntries(['sqrt', 'rsqrt', 'log'].map((name) => [name, traced([[3, 5]], (x) => x.add(2)[name]())])),
    ...Object.fromEntries(['add', 'sub', 'mul', 'div'].map((name) =>
      [name, traced([[2, 1, 5], [3, 1]], (a, b) => a[name](b.sub(0.1)))])),
    extremes: traced([[3, 5], [3, 5]], (a, b) => a.maximum(b).mul(a.minimum(b.neg()))),
    sums: traced([[3, 4, 5, 2]], (x) => x.sum([1, 2]).add(x.mean([0, 1, 2])).add(x.sum([0, 2]).mean()).add(x.sum(-1, true).max())),
    pieces: traced([[3, 7, 2]], (x) => tf.concat(tf.split(x, [1, -1, 2], 1).reverse(), 1).slice([1, 2], [2, -1]).expandDims(-1)),
    'a product that repeats one side': () => [tf.matMul(noise([3, 4, 5]), noise([1, 5, 6])), tf.matMul(noise([4, 5]), noise([2, 3, 6, 5]), false, true)],
    integers: () => [tf.gather(noise([4, 3]).add(1), noise([5, 4]).argMax(1)), tf.range(0, 4, 1, 'int32').cast('float32').mul(2)],
    'complex numbers': () => [tf.spectral.rfft(noise([8]).add(1)).abs()],
    layers: () => {
      const [x, filter] = [noise([1, 5, 5, 2]).add(0), noise([2, 2, 2, 3])];
      return [tf.maxPool(tf.conv2d(x, filter, 1, 'same'), 2, 2, 'valid').softmax(), tf.stack(tf.unstack(x, 3))];
    },
    nothing: () => [linear(tf.zeros([0, 3]), noise([2, 3])), tf.grad((w) => linear(tf.zeros([0, 3]), w).sum())(noise([2, 3]))],
  }));

test('a card with no bf16 computes in float32 when bf16 is asked for', async () => {
  const names = ['linear, ReLU', 'attention', 'convolution'];
  const named = Object.fromEntries(names.map((name) => [name, cases.CASES[name]]));
  for (const { name, error } of await compareWithCpu('cuda', named, 'bf16'))
    expect(error, name).toBeLessThan(OPERATION_TOLERANCE);
  expect(hasFastBf16()).toBe(false);
});

test('a loss over no rows is NaN, and its gradient zero', async () => {
  await useDevice({ device: 'cuda' });
  const { value, grad } = tf.valueAndGrad((logits) => crossEntropy(logits, Int32Array.of(-100, -100)))(
    noise([2, 2]),
  );
  expect([...value.dataSync(), ...grad.dataSync()]).toEqual([NaN, 0, 0, 0, 0]);
});
