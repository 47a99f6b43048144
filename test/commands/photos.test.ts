// A classifier on a backbone's vectors, and the crops and flips of one on pixels.
import { cpSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, json, logOf, refusal, ROOT, set } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { beforeAll, expect, test } from 'vitest';

const raw = scratch();
beforeAll(() => json(['sample', 'images', '--count', 40, '--out', raw]));
const convert = (out, ...flags) => json(['convert', 'images', raw, '--size', 16, '--out', out, ...flags]);
const train = (data, out, ...flags) => [
  'train',
  'classifier',
  '--data',
  data,
  '--out',
  out,
  '--threads',
  1,
  ...flags,
];

test('a run keeps its backbone, and takes only the vectors that it was trained on', async () => {
  const folder = scratch();
  const [files, data, other, run, moved] = ['files', 'data', 'other', 'run', 'moved'].map((name) =>
    join(folder, name),
  );
  cpSync(join(ROOT, 'packages', 'ingest', 'fixtures', 'backbones'), files, { recursive: true });
  await convert(data, '--backbone', join(files, 'map.onnx'), '--backbone-scaling', 'caffe');
  await convert(other, '--backbone', join(files, 'map.onnx'), '--backbone-scaling', 'unit');
  await json(train(data, run, '--steps', 4));
  await json(train(data, run, '--steps', 8));
  expect(await refusal(train(data, scratch(), ...set({ 'data.flip': true })))).toContain('changes pixels');
  const { predictions } = await json(['predict', run, raw]);
  rmSync(files, { recursive: true });
  rmSync(data, { recursive: true });
  renameSync(run, moved);
  expect((await json(['predict', moved, raw])).predictions).toEqual(predictions);

  const weights = join(scratch(), 'head.safetensors');
  await json(['export', moved, '--format', 'safetensors', '--out', weights]);
  expect((await json(['predict', weights, raw])).predictions).toEqual(predictions);

  // The advice gives a set that fits, and in it the trained images are known.
  const advice = await refusal(['eval', moved, '--data', other]);
  const flags = /Convert them with (.*)\.$/m.exec(advice)[1].split(' ');
  await json(['convert', 'images', raw, ...flags, '--val-share', 0.5, '--out', data], { cwd: moved });
  expect(await json(['eval', moved, '--data', data])).toMatchObject({
    labels: 4,
    held_out: { left_out: 16 },
  });

  const kept = entriesOf(moved).find((name) => name.startsWith('backbone-'));
  writeFileSync(join(moved, kept), 'damaged');
  expect((await json(['predict', moved, raw, '--data', data])).predictions).toEqual(predictions);
  rmSync(data, { recursive: true });
  expect(await refusal(['predict', moved, raw])).toContain(`${kept} is missing or damaged`);
});

test('crops and flips change training alone, and a resumed run repeats them', async () => {
  const data = scratch();
  await convert(data);
  const common = { 'model.channels': 4, 'train.batch_size': 8, 'schedule.name': 'constant' };
  async function losses(settings, lengths = [12]) {
    const out = scratch();
    for (const steps of lengths)
      await json(train(data, out, '--steps', steps, ...set({ ...common, ...settings })));
    return [logOf(out).at(-1).loss, logOf(out).at(-1).val.loss];
  }
  const changed = { 'data.crop': 2, 'data.flip': true };
  expect(await losses(changed, [8, 12])).toEqual(await losses(changed));
  const frozen = { 'optimizer.lr': 0 };
  const [plain, shifted] = [
    await losses({ ...frozen, 'data.crop': 0 }),
    await losses({ ...frozen, ...changed }),
  ];
  expect(shifted[0]).not.toBe(plain[0]);
  expect(shifted[1]).toBe(plain[1]);
});
