import { useDevice } from '@millrace/tensor';
import { beforeAll, expect, test } from 'vitest';
import { Classifier, EmbeddingConverter, Llama } from './index.js';

beforeAll(() => useDevice());

const images = (side) => ({ kind: 'images', height: side, width: side, channels: 1, classes: ['a', 'b'] });
const llama = (dim, n_layers, vocab_size) =>
  new Llama({ dim, n_layers, n_heads: 4, vocab_size, max_seq_len: 8 });

test.each([
  ['the default Llama', true, () => llama(128, 4, 65)],
  ['a narrow Llama with a large vocabulary', false, () => llama(64, 5, 8000)],
  [
    'a wide converter',
    true,
    () => new EmbeddingConverter({ sourceWidth: 512, targetWidth: 512, hidden: [512] }),
  ],
  ['the cnn on 28 x 28', true, () => new Classifier(images(28), {})],
  ['an mlp on 36 values', false, () => new Classifier(images(6), { channels: [], hidden: [128, 128] })],
])('%s gains from bf16: %j', (_, gains, create) => {
  const network = create();
  expect(network.gainsFromBf16).toBe(gains);
  network.dispose();
});
