import { Llama } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, take, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { generateTokens } from './generate.js';

test('after a prompt of several pieces, each greedy token is the likeliest of a whole pass', async () => {
  await useDevice();
  const config = { dim: 8, n_layers: 1, n_heads: 2, vocab_size: 30, max_seq_len: 600, tied: false };
  const model = new Llama(config, { start: 'candle' });
  const before = tf.memory().numTensors;
  const prompt = Array.from({ length: 500 }, (_, i) => (i * i) % 29);
  const drawn = await lastValueFrom(
    generateTokens(model, prompt, { temperature: 0 }).pipe(take(20), toArray()),
  );
  const likeliest = tf.tidy(() =>
    model
      .logits(Int32Array.from([...prompt, ...drawn]))
      .argMax(1)
      .arraySync(),
  );
  expect(drawn).toEqual(likeliest.slice(499, 519));
  await expect.poll(() => tf.memory().numTensors).toBe(before);
});

test('text follows its seed, goes on past the context, and leaves no tensor', async () => {
  await useDevice();
  const model = new Llama({ dim: 8, n_layers: 1, n_heads: 2, vocab_size: 30, max_seq_len: 7 });
  const before = tf.memory().numTensors;
  const generate = (seed) =>
    lastValueFrom(
      generateTokens(model, Array(9).fill(1), { seed, vocabulary: 20 }).pipe(take(40), toArray()),
    );
  const [first, again, other] = [await generate(1), await generate(1), await generate(2)];
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
  expect(Math.max(...first)).toBeLessThan(20);
  await expect.poll(() => tf.memory().numTensors).toBe(before);
});
