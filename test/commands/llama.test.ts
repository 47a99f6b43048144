import { join } from 'node:path';
import { convertTokens } from '@millrace/ingest';
import { encodeSafetensors, readWeightsFile } from '@millrace/models';
import { lastValueFrom } from 'rxjs';
import { beforeAll, expect, test } from 'vitest';
import { json, refusal, runQuickly, set } from '../support/command.js';
import { SMALL_LLAMA, storyShards, TOKENIZER_BIN } from '../support/llama.js';
import { scratch, scratchFile } from '../support/scratch.js';

const out = scratch();
let data, trained;
beforeAll(async () => {
  data = await storyShards(TOKENIZER_BIN);
  trained = await json(['train', 'llama', '--data', data, '--out', out, '--steps', 150, ...SMALL_LLAMA]);
});

async function binShards(ids) {
  const [bin, folder] = [scratchFile('ids.bin', Uint16Array.from(ids)), scratch()];
  await lastValueFrom(convertTokens({ inputs: [bin], out: folder }));
  return folder;
}

test('a run learns, and its weights file alone writes text', async () => {
  const { loss, perplexity, baseline } = trained.val;
  expect(loss).toBeLessThan(baseline.loss / 2);
  expect(perplexity).toBeCloseTo(Math.exp(loss));
  const predict = ['predict', trained.weights, '--prompt', 'The otter', '--max-tokens', 30, '--seed', 4];
  const { text } = await json(predict);
  expect(text).toMatch(/^The otter[ -~]{20,}$/);
  expect((await runQuickly(predict)).stdout).toBe(text);
});

test('an exported model.bin fine-tunes from where the run was, with its tokenizer', async () => {
  const bin = join(scratch(), 'model.bin');
  await json(['export', out, '--format', 'llama2c', '--out', bin]);
  const tuned = await json([
    'train',
    'llama',
    '--data',
    data,
    '--out',
    scratch(),
    '--init',
    bin,
    '--steps',
    0,
  ]);
  expect(tuned.val).toEqual(trained.val);
  expect(await refusal(['eval', bin, '--data', await storyShards('bytes')])).toContain(
    'made with another tokenizer',
  );
});

test("candle's file needs its heads from the settings", async () => {
  const path = scratchFile(
    'checkpoint.safetensors',
    encodeSafetensors((await readWeightsFile(trained.weights)).weights, { format: 'none' }),
  );
  expect(await refusal(['eval', path, '--data', data])).toContain('--set model.n_heads=N');
  const settings = set({ 'model.n_heads': 4, 'model.max_seq_len': 40 });
  const scored = await json(['eval', path, '--data', data, ...settings]);
  expect(scored).toEqual({ ...trained.val, held_out: { known: false, left_out: 0 } });
});

test('the baseline counts the training split, with one added to each id', async () => {
  // 900 training tokens: 600 of id 0 and 300 of id 1. The 80 that are predicted in validation are all id 1.
  const shards = await binShards(Array.from({ length: 1000 }, (_, i) => Number(i >= 600)));
  const { baseline } = await json(['eval', out, '--data', shards]);
  expect(baseline).toMatchObject({ tokens: 80, loss: expect.closeTo(-Math.log(301 / (900 + 345)), 9) });
});

test('tokens that cannot be used are named before the first step', async () => {
  const train = async (ids) =>
    refusal(['train', 'llama', '--data', await binShards(ids), '--out', scratch(), '--preset', '260k']);
  expect(await train([...Array(9000).fill(3), 512])).toMatch(
    /ids\.bin holds the id 512, outside the model's vocabulary of 512/,
  );
  expect(await train(Array(500).fill(3))).toMatch(
    /ids\.bin has 450 train tokens, too few for one window of 512/,
  );
  expect(await refusal(['convert', 'tokens', data, '--east-only'])).toContain(
    '--east-only is for games, not for tokens',
  );
});

test('bins with no tokenizer are refused past the vocabulary, and otherwise taken on trust aloud', async () => {
  const ids = Array.from({ length: 1000 }, (_, i) => i % 65);
  const { stderr } = await json(['eval', out, '--data', await binShards(ids)]);
  expect(stderr).toMatch(/has no tokenizer, so its ids, the largest of which is 64, are assumed .* of 345\./);
  expect(await refusal(['eval', out, '--data', await binShards([345, ...ids])])).toContain(
    "holds the id 345, outside the model's vocabulary of 345",
  );
});

test('a prompt file is read in the encoding that is named, and is printed as text', async () => {
  const args = ['predict', out, '--max-tokens', 0];
  const file = scratchFile('prompt.txt', Buffer.from('Caf\xe9\r\n\x1b[2J', 'latin1'));
  expect(await refusal([...args, file])).toContain('--encoding');
  expect((await runQuickly([...args, file, '--encoding', 'latin1'])).stdout).toBe('Café\n\\u001b[2J');
});

test("predict refuses another tokenizer than the weights' own", async () => {
  const args = ['predict', out, '--max-tokens', 1, '--tokenizer'];
  expect(await refusal([...args, 'bytes'])).toContain('not the tokenizer of these weights: it has 256 ids');
  await json([...args, TOKENIZER_BIN]);
});
