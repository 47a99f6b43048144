// Run by tensorflow.test.ts, in a process that can load the stand-in. Its argument is an empty folder.
import assert from 'node:assert/strict';
import { crossEntropy, dropout, useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { command, MODEL_TOLERANCE, prepareCase } from '../../tools/dist/gpu/models.js';
import { beforeEachStep } from '../../tools/dist/steps.js';

/** Runs `before` ahead of each step of `work`. */
async function beforeSteps(before, work) {
  const stop = beforeEachStep(before);
  await work().finally(stop);
}

// A run goes from the CPU to tensorflow, runs out of memory there, and ends on the CPU with an unbroken run's losses.
const train = await prepareCase('llama', process.argv[2]);
const expected = await train('whole', 'cpu');
await train('moved', 'cpu', 5);
function exhaustAtLast(step) {
  if (step === 12) tf.fill([2 ** 24, 2 ** 24], 1);
}
await assert.rejects(
  beforeSteps(exhaustAtLast, () => train('moved', 'tensorflow')),
  /exited with 2:[^]*Error: The GPU ran out of memory[^\n]*train\.batch_size[^\n]*\n$/,
);
let redone = 0;
await beforeSteps(
  () => redone++,
  async () => {
    const losses = await train('moved', 'cpu');
    assert.equal(losses.length, expected.length);
    losses.forEach((loss, i) => assert.ok(Math.abs(loss - expected[i]) < MODEL_TOLERANCE, `step ${i + 1}`));
  },
);
assert.equal(redone, 5, 'it resumes from the checkpoint that tensorflow wrote at step 15');

const predict = (device) =>
  command('predict', `${process.argv[2]}/moved`, '--max-tokens', 20, '--device', device);
assert.deepEqual(await predict('tensorflow'), await predict('cpu'));

// Values at the edges, where the replaced kernels and libtensorflow's could differ from the CPU's.
async function edges(device) {
  await useDevice({ device });
  const odd = () => tf.tensor([-Infinity, -1, 0, 1e-30, 2, Infinity, NaN]);
  const masked = (labels) => tf.valueAndGrad((x) => crossEntropy(x, labels))(tf.tensor([[0, -Infinity, 0]]));
  const tensors = [
    odd().step(),
    odd().step(0.5),
    tf.equal(Int32Array.of(2 ** 24, 2 ** 24 + 1, -100), tf.tensor([[2 ** 24 + 1], [-100]], [2, 1], 'int32')),
    tf.gather(tf.tensor([1, 2, 3, 4], [2, 2]), [1, 1, 0], 1),
    ...Object.values(masked(Int32Array.of(2))),
    ...Object.values(masked(Int32Array.of(-100))),
    ...[0, 2 ** 32 - 1].map((seed) => dropout(tf.ones([301, 333]), { rate: 0.5, seed })),
  ];
  return tensors.map((tensor) => [
    tensor.shape,
    Array.from(tensor.dataSync(), (value) => (value + 0).toFixed(5)),
  ]);
}
assert.deepEqual(await edges('tensorflow'), await edges('cpu'));

// libtensorflow's own count of tensors is flat, once the scalars that are kept have reached their limit.
await useDevice({ device: 'tensorflow' });
const { binding } = tf.backend();
const held = tf.scalar(0.125).add(0.25);
const counts = [0, 1].map((round) => {
  for (let i = 1; i <= 300; i++) {
    const factor = 300 * round + i;
    const total = () =>
      dropout(tf.ones([4]), { rate: 0.5, seed: 1 })
        .step()
        .add(1)
        .min()
        .add(held.mul(factor));
    assert.equal(
      tf.tidy(() => total().arraySync()),
      1 + 0.375 * factor,
    );
  }
  return binding.getNumOfTensors();
});
assert.equal(counts[1], counts[0]);

// The binding's ids began just short of 2^31, and have wrapped to 0.
const id = binding.createTensor([], binding.TF_FLOAT, Float32Array.of(1));
assert.ok(id >= 0 && id < 2 ** 30, `id ${id}`);
process.stdout.write('done\n');
