import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { convertTokens, tokenizerOfMetadata } from '@millrace/ingest';
import { readWeightsFile } from '@millrace/models';
import { storedLlamaConfig } from '@millrace/models/internal';
import { lastValueFrom, toArray } from 'rxjs';
import { afterEach, expect, test, vi } from 'vitest';
import { storyShards } from '#support/llama';
import { scratch, scratchFile } from '#support/scratch';
import { evaluate, exportWeights, fit, llama } from '../index.js';
import { batchFor } from './fine-tuning.js';

afterEach(() => vi.unstubAllEnvs());

const [data, folder] = [await storyShards(), scratch()];
const at = (...names) => join(folder, ...names);
const SHORT = ['eval.windows=4', 'train.val_steps=1'];
const STEADY = [
  'schedule.name=constant',
  'train.batch_size=2',
  'train.val_every=2',
  'lora.rank=2',
  'lora.tokens=[1,5]',
];

async function train(out, options, ...set) {
  const all = { data, out: at(out), threads: 1, set: [...SHORT, ...set], ...options };
  const events = await lastValueFrom(fit(llama, all).pipe(toArray()));
  return {
    ...events.at(-1),
    settings: events.find(({ type }) => type === 'start').settings,
    validations: events.filter(({ type }) => type === 'validation'),
    said: events.map(({ message }) => message ?? '').join(' '),
  };
}
const lossOf = async (weights, ...set) =>
  (await evaluate(llama, { weights: at(weights), data, last: true, set: [...SHORT, ...set] })).metrics.loss;
const exported = (weights, out, more) =>
  exportWeights(llama, { weights: at(weights), out: at(out), format: 'safetensors', last: true, ...more });

await train(
  'first',
  { steps: 8 },
  'model.dim=16',
  'model.n_layers=1',
  'model.max_seq_len=4096',
  'data.window=16',
  'optimizer.lr=0.02',
);
await exported('first', 'base.safetensors');
const init = at('base.safetensors');

test('given weights get a window, a batch and a rate that a resumed run keeps, and are validated first', async () => {
  const begun = await train('chosen', { init, steps: 1 });
  expect(begun.settings).toMatchObject({
    data: { window: 512 },
    train: { batch_size: 1 },
    optimizer: { lr: 1e-3 },
  });
  expect(begun.validations.map(({ step }) => step)).toEqual([0, 1]);
  const resumed = await train('chosen', { steps: 2 });
  expect(resumed.said).not.toMatch(/(window|batch_size|lr) changed/);
  expect(resumed.validations.map(({ step }) => step)).toEqual([2]);
  expect(storedLlamaConfig((await readWeightsFile(resumed.weights)).metadata).max_seq_len).toBe(4096);
});

test('less data is taken in smaller batches', () => {
  expect([10, 64, 400, 1350, 99_999].map((windows) => batchFor(128, windows))).toEqual([1, 2, 4, 8, 32]);
});

test('a run that only does worse says so, and its best checkpoint is still one that it trained', async () => {
  const { said, bestStep } = await train('worse', { init, steps: 1 }, 'data.window=16', 'optimizer.lr=3');
  expect([said, bestStep]).toEqual([expect.stringContaining('did not improve'), 1]);
});

test('adapters alone are saved, resume to the same bits, and export as what was validated', async () => {
  const lora = (out, steps, ...set) => train(out, { init, steps }, 'data.window=16', ...STEADY, ...set);
  const whole = await lora('whole', 4);
  expect(whole.said).not.toContain('did not improve');
  const names = [...(await readWeightsFile(whole.weights)).weights.keys()];
  expect(names.filter((name) => !/lora_[AB]|tokens_delta/.test(name))).toEqual([]);
  await lora('halves', 2);
  await expect(lora('halves', 4, 'lora.alpha=9')).rejects.toThrow('lora.alpha is 4, not 9');
  expect(readFileSync((await train('halves', { steps: 4 })).weights)).toEqual(readFileSync(whole.weights));

  await exported('whole', 'merged.safetensors');
  expect(await lossOf('whole')).toBe(whole.evaluation.metrics.loss);
  expect(await lossOf('merged.safetensors', 'data.window=16')).toBeCloseTo(whole.evaluation.metrics.loss, 5);
  await expect(exported('whole', 'base.safetensors', { replace: true })).rejects.toThrow('base.safetensors');

  for (const set of [['lora.tokens=[7]'], []]) {
    const onward = await train(`onward${set.length}`, { init: at('whole'), steps: 0 }, ...set);
    expect(onward.evaluation.metrics.loss).toBeCloseTo(whole.evaluation.metrics.loss, 5);
  }
});

test('a base is found when it moves with the run, and otherwise where the user links it', async () => {
  mkdirSync(at('home'));
  cpSync(init, at('home', 'base.safetensors'));
  const run = await train(
    'home/run',
    { init: at('home', 'base.safetensors'), lora: true, steps: 1 },
    'data.window=16',
  );
  renameSync(at('home'), at('moved'));
  expect(await lossOf('moved/run')).toBe(run.evaluation.metrics.loss);

  mkdirSync(at('store'));
  for (const from of [init, at('moved', 'base.safetensors')]) renameSync(from, at('store', 'renamed'));
  await expect(lossOf('moved/run')).rejects.toThrow(/which is gone.*moved.run.base\./);
  await exportWeights(llama, {
    weights: at('chosen'),
    out: at('moved', 'base.safetensors'),
    format: 'safetensors',
  });
  await expect(lossOf('moved/run')).rejects.toThrow('holds other weights now');
  symlinkSync(at('store', 'renamed'), at('moved', 'run', 'base'));
  expect(await lossOf('moved/run')).toBe(run.evaluation.metrics.loss);
  cpSync(at('store', 'renamed'), init);
});

test('a run outlives the run that it adapts', async () => {
  cpSync(at('first'), at('a'), { recursive: true });
  await train('b', { init: at('a'), lora: true, steps: 1 });
  const last = await train('c', { init: at('b'), lora: true, steps: 1 });
  for (const name of ['a', 'b']) rmSync(at(name), { recursive: true });
  expect(await lossOf('c')).toBe(last.evaluation.metrics.loss);
});

test('conversations get a window that holds nearly all of them, and LoRA trains the tokens around their turns', async () => {
  const lines = Array.from({ length: 150 }, (_, i) => ({
    prompt: `Count ${i}.`,
    response: ' a 1'.repeat(i === 0 ? 900 : 1 + (i % 45)),
  }));
  const [inputs, chat] = [
    [scratchFile('chat.jsonl', lines.map((line) => JSON.stringify(line)).join('\n'))],
    at('chat'),
  ];
  await lastValueFrom(convertTokens({ inputs, out: chat, tokenizer: 'bpe', vocabSize: 270, threads: 1 }));
  await train(
    'silent',
    { data: chat, steps: 0 },
    'model.dim=8',
    'model.n_layers=1',
    'model.max_seq_len=4096',
    'data.window=64',
  );
  const { settings, said, weights } = await train('talking', {
    data: chat,
    init: at('silent'),
    lora: true,
    steps: 0,
  });
  expect([settings.data.window, said]).toEqual([
    128,
    expect.stringMatching(/longer than the window.*chat.jsonl/),
  ]);
  const { metadata } = await readWeightsFile(weights);
  const tokenizer = await tokenizerOfMetadata(metadata);
  expect(JSON.parse(metadata.lora).tokens).toEqual(
    expect.arrayContaining(['<|im_start|>', '<|im_end|>'].map(tokenizer.idOf)),
  );
});

test('what cannot be done is refused, with no run left behind', async () => {
  await expect(train('no', { lora: true })).rejects.toThrow('Name them with --init');
  await expect(train('no', { init }, 'data.window=5000')).rejects.toThrow('context is 4096');
  await expect(train('no', { init }, 'lora.tokens=999')).rejects.toThrow('outside the model');
  await expect(train('no', { init }, 'lora.targets=attn')).rejects.toThrow(/cannot be "attn".*q_proj/);
  await expect(train('first', { lora: true, steps: 9 })).rejects.toThrow('began without LoRA');
  vi.stubEnv('MILLRACE_MEMORY', '0.00005');
  await expect(train('no', { init }, 'data.window=16')).rejects.toThrow('--lora');
  expect(existsSync(at('no'))).toBe(false);
});
