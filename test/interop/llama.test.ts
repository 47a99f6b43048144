// Our exports in transformers, and its own files in Millrace.
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { Llama, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { expect, test } from 'vitest';
import { json, ROOT, run, set } from '../support/command.js';
import { SMALL_LLAMA, storyShards, TOKENIZER_BIN } from '../support/llama.js';
import { scratch } from '../support/scratch.js';

const PROMPT = 'The otter lived by the';

async function expectLogits(path, ids, expected) {
  const ours = Llama.from(await readWeightsFile(path))
    .logits(Int32Array.from(ids))
    .dataSync();
  expect(ours).toHaveLength(expected.length);
  expect(Math.max(...expected.map((logit, i) => Math.abs(logit - ours[i])))).toBeLessThan(1e-4);
}

test('transformers gives our logits and our text, and we give its logits', async () => {
  await useDevice();
  const ours = [];
  for (const [tokenizer, tied] of [
    [TOKENIZER_BIN, false],
    ['characters', true],
  ]) {
    const [data, folder] = [await storyShards(tokenizer), scratch()];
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
    await json(['export', weights, '--format', 'huggingface', '--out', folder]);
    const greedy = await json([
      'predict',
      folder,
      '--prompt',
      PROMPT,
      '--temperature',
      0,
      '--max-tokens',
      15,
    ]);
    ours.push({ data, folder, weights, ...greedy });
  }
  const saved = scratch();
  const { status, stdout, stderr } = await run(
    [PROMPT, saved, ours[0].data, ...ours.map(({ folder }) => folder)],
    {
      command: [process.env.MILLRACE_PYTHON, join(ROOT, 'tools', 'reference', 'llama_read_back.py')],
      env: { HF_HUB_OFFLINE: '1' },
    },
  );
  expect(status, stderr).toBe(0);
  const theirs = JSON.parse(stdout);
  for (const [i, { ids, logits, text }] of theirs.models.entries()) {
    expect([ours[i].ids.slice(0, -15), ours[i].text]).toEqual([ids, text]);
    await expectLogits(ours[i].weights, ids, logits);
  }
  await expectLogits(saved, theirs.models[0].ids, theirs.saved);
  const [group] = (await openShards(ours[0].data)).split('val').rowGroups;
  expect(theirs.val).toEqual([...(await group.read()).getChild('token').toArray()]);
});

test('folders whose config transformers reads in its own way give its logits', async () => {
  await useDevice();
  const folder = scratch();
  const { status, stdout, stderr } = await run([folder], {
    command: [process.env.MILLRACE_PYTHON, join(ROOT, 'tools', 'reference', 'llama_odd_folders.py')],
    env: { HF_HUB_OFFLINE: '1' },
  });
  expect(status, stderr).toBe(0);
  const { ids, logits } = JSON.parse(stdout);
  expect(Object.keys(logits)).toHaveLength(7);
  for (const [name, expected] of Object.entries(logits))
    await expectLogits(join(folder, name), ids, expected);
});
