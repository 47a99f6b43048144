// Our exports in transformers, and its own files in Millrace and from there in llama.cpp.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { Llama, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { beforeAll, expect, test } from 'vitest';
import { json, refusal, ROOT, run, set } from '../support/command.js';
import { expectSameIds, expectSameText, ggufOf } from '../support/llama-cpp.js';
import { HARD_TEXT, SMALL_LLAMA, storyShards, TOKENIZER_BIN } from '../support/llama.js';
import { scratch } from '../support/scratch.js';

const PROMPT = 'The otter lived by the';

const PUBLISHED = ['llama3', 'head-width', 'mistral', 'mistral-window', 'qwen2', 'qwen2-window', 'qwen3'];
const root = scratch();
let answers;

async function python(script, args) {
  const { status, stdout, stderr } = await run(args, {
    command: [process.env.MILLRACE_PYTHON, join(ROOT, 'tools', 'reference', script)],
    env: { HF_HUB_OFFLINE: '1' },
  });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

beforeAll(async () => {
  await useDevice();
  answers = await python('llama_folders.py', [root, PROMPT, HARD_TEXT]);
}, 600_000);

const greedyOf = (weights) =>
  json(['predict', weights, '--prompt', PROMPT, '--temperature', 0, '--max-tokens', 15]);

async function exported(weights, ...flags) {
  const folder = scratch();
  await json(['export', weights, '--format', 'huggingface', '--out', folder, ...flags]);
  return folder;
}

async function expectLogits(path, ids, expected) {
  const ours = Llama.from(await readWeightsFile(path))
    .logits(Int32Array.from(ids))
    .dataSync();
  expect(ours).toHaveLength(expected.length);
  expect(Math.max(...expected.map((logit, i) => Math.abs(logit - ours[i])))).toBeLessThan(1e-4);
}

test('transformers gives our logits and our text, and we give its logits', async () => {
  const ours = [];
  for (const [tokenizer, tied] of [
    [TOKENIZER_BIN, false],
    ['characters', true],
  ]) {
    const data = await storyShards(tokenizer);
    const settings = [...SMALL_LLAMA, ...set({ 'model.tied': tied })];
    const { weights } = await json([
      'train',
      'llama',
      '--data',
      data,
      '--out',
      scratch(),
      '--steps',
      150,
      ...settings,
    ]);
    const folder = await exported(weights);
    ours.push({ data, folder, weights, ...(await greedyOf(folder)) });
  }
  const rounded = await exported(ours[0].weights, '--dtype', 'bf16');
  ours.push({ folder: rounded, weights: rounded, ...(await greedyOf(rounded)) });
  const saved = scratch();
  const folders = ours.map(({ folder }) => folder);
  for (const name of PUBLISHED) folders.push(await exported(join(root, name)));
  const theirs = await python('llama_read_back.py', [PROMPT, saved, ours[0].data, ...folders]);
  for (const [i, { logits }] of theirs.models.splice(ours.length).entries()) {
    const before = answers.published[PUBLISHED[i]].logits;
    expect(Math.max(...logits.map((logit, at) => Math.abs(logit - before[at]))), PUBLISHED[i]).toBeLessThan(
      1e-4,
    );
  }
  for (const [i, { ids, logits, text }] of theirs.models.entries()) {
    expect([ours[i].ids.slice(0, -15), ours[i].text]).toEqual([ids, text]);
    await expectLogits(ours[i].weights, ids, logits);
  }
  await expectLogits(saved, theirs.models[0].ids, theirs.saved);
  // PyTorch rounds as we do, and what came in bfloat16 leaves in it.
  const again = await exported(saved);
  for (const folder of [saved, again])
    expect((await readWeightsFile(folder)).weights).toEqual((await readWeightsFile(rounded)).weights);
  expect(readFileSync(join(again, 'config.json'), 'utf8')).toContain('bfloat16');
  const [group] = (await openShards(ours[0].data)).split('val').rowGroups;
  expect(theirs.val).toEqual([...(await group.read()).getChild('token').toArray()]);
});

test('folders whose config transformers reads in its own way give its logits', async () => {
  const { ids, logits } = answers;
  expect(Object.keys(logits)).toHaveLength(7);
  for (const [name, expected] of Object.entries(logits)) await expectLogits(join(root, name), ids, expected);
});

test.each(PUBLISHED)("%s gives transformers' logits and ids, and llama.cpp gives ours", async (name) => {
  const [folder, { ids, logits }] = [join(root, name), answers.published[name]];
  await expectLogits(folder, ids, logits);
  expect((await greedyOf(folder)).ids).toEqual(ids);
  if (name.endsWith('-window')) {
    const out = join(scratch(), 'model.gguf');
    expect(await refusal(['export', folder, '--format', 'gguf', '--out', out])).toContain('sliding_window');
    return;
  }
  const gguf = await ggufOf(folder, '--dtype', 'f32');
  await expectSameIds(gguf, folder, `<|im_start|>${HARD_TEXT}<think> <|im_end|>\n`);
  await expectSameText(gguf, folder, PROMPT);
});
