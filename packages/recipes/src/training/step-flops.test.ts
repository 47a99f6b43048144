import { Classifier, EmbeddingConverter, Grp, Llama } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, expect, test, vi } from 'vitest';
import { stepFlops } from './step-flops.js';

beforeAll(() => useDevice({ device: 'cpu', kernels: 'portable' }));

/** The multiplications and additions of the stock products and convolutions that `forward` runs. */
function countedFlops(forward) {
  const calls = vi.spyOn(tf.engine(), 'runKernel');
  tf.tidy(() => void forward());
  const terms = calls.mock.calls.map(([name, { a, filter }, attributes], i) => {
    const { size } = calls.mock.results[i].value;
    if (name === tf.Conv2D) return (size * filter.size) / filter.shape[3];
    return name === tf.BatchMatMul ? size * a.shape.at(attributes.transposeA ? -2 : -1) : 0;
  });
  calls.mockRestore();
  return 2 * terms.reduce((total, term) => total + term);
}

const IMAGES = { kind: 'images', height: 16, width: 12, channels: 3, classes: ['a', 'b'], counts: [1, 1] };
const labels = (count) => new Int32Array(count);

test.each([
  [
    'grp',
    () => new Grp({ hiddenSize: 32 }),
    { values: new Float32Array(28), width: 7, offsets: Int32Array.of(0, 1, 4), labels: labels(4) },
  ],
  [
    'classifier',
    () => new Classifier(IMAGES, { channels: [8, 16] }),
    { values: new Float32Array(4 * 576), shape: [4, 16, 12, 3], labels: labels(4) },
  ],
  [
    'embedding',
    () => new EmbeddingConverter({ sourceWidth: 64, hidden: [96], targetWidth: 48 }),
    { values: new Float32Array(4 * 64), targets: new Float32Array(4 * 48), samples: 4 },
  ],
  [
    'llama',
    () => new Llama({ dim: 32, n_layers: 2, n_heads: 2, vocab_size: 99, max_seq_len: 8 }),
    { inputs: labels(32), targets: labels(32), windows: 4, samples: 32 },
  ],
])('the estimate for %s is within a tenth of the products that a batch runs', (_, create, batch) => {
  const network = create();
  const ratio =
    stepFlops(network, 'evaluate', 4) / countedFlops(() => network.score(batch, { training: false }));
  network.dispose();
  expect(Math.abs(ratio - 1)).toBeLessThan(0.1);
});
