import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { npyHeader } from '@millrace/ingest';
import { readWeightsFile } from '@millrace/models';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { entriesOf, json, logOf, refusal, ROOT, set } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const fixture = (name, ...path) => join(ROOT, 'packages', name, 'fixtures', ...path);

test('the sample trains past ridge, keeps the best three epochs and the last, and exports with a hash', async () => {
  const cwd = scratch();
  const settings = {
    'model.hidden': '[128]',
    'optimizer.lr': 0.01,
    'train.epochs': 30,
    'schedule.patience': 2,
    'schedule.threshold': 0.05,
  };
  const { val, weights } = await json(['train', 'embedding', '--out', 'run', ...set(settings)], { cwd });
  expect(val.loss).toBeLessThan(val.baseline.loss / 2);

  const log = logOf(join(cwd, 'run'));
  const validated = log.filter((line) => line.val);
  const best = validated.toSorted((a, b) => a.val.loss - b.val.loss).slice(0, 3);
  const kept = entriesOf(join(cwd, 'run', 'checkpoints')).map((name) => Number(name.slice(5)));
  expect(kept).toEqual(expect.arrayContaining([...best, validated[29]].map(({ step }) => step)));
  expect(kept.length).toBeLessThanOrEqual(5);
  expect(log.at(-1).lr).toBeLessThan(0.0011);

  expect(Object.keys(val.baseline)).toEqual(
    Object.keys(val).filter((key) => !['baseline', 'held_out'].includes(key)),
  );
  expect(await json(['eval', weights, '--data', 'data/simulated-pairs'], { cwd })).toEqual(val);
  await json(['export', 'run', '--format', 'onnx', '--out', 'models/crossface_ghost.onnx'], { cwd });
  const [hash, onnx] = ['hash', 'onnx'].map((end) =>
    readFileSync(join(cwd, 'models', `crossface_ghost.${end}`)),
  );
  expect(String(hash)).toMatch(/^[\da-f]{8}$/);
  expect(parseInt(hash, 16)).toBe(crc32(onnx));
});

test("the original's config takes images to a run, once its embedders are ONNX", async () => {
  const cwd = scratch();
  mkdirSync(join(cwd, 'faces'));
  for (let i = 0; i < 6; i++) {
    const create = { width: 9, height: 7, channels: 3, background: { r: 40 * i, g: 99, b: 200 - 30 * i } };
    await sharp({ create }).toFile(join(cwd, 'faces', `${i}.jpg`));
  }
  writeFileSync(
    join(cwd, 'config.ini'),
    `[training.dataset]\nfile_pattern = faces/**/*.jpg\n[training.model]\nsource_path = a.pt\ntarget_path = b.pt\n` +
      `[training.trainer]\nmax_epochs = 2\nlogger_path = .logs\nlogger_name = mine\n[training.output]\ndirectory_path = .outputs\n`,
  );
  const train = ['train', 'embedding', '--config', 'config.ini', '--set', 'model.hidden=[8]'];
  expect(await refusal(train, { cwd })).toMatch(/a.pt is a TorchScript[^]*"b.onnx"/);
  copyFileSync(fixture('ingest', 'pairs', 'pixels.onnx'), join(cwd, 'a.onnx'));
  copyFileSync(fixture('ingest', 'pairs', 'means.onnx'), join(cwd, 'b.onnx'));
  const { steps, weights } = await json(train, { cwd });
  expect([steps, (await readWeightsFile(weights)).weights.get('layers.0.weight').shape]).toEqual([
    2,
    [8, 24],
  ]);
  expect([entriesOf(join(cwd, '.outputs')), entriesOf(join(cwd, '.logs', 'mine')).length]).toEqual([
    ['pairs', 'run'],
    1,
  ]);
});

test('--init takes the network and weights of a Lightning checkpoint, for data of its widths only', async () => {
  const [cwd, checkpoint] = [scratch(), fixture('models', 'plain.ckpt')];
  for (const width of [5, 6]) {
    const values = Float32Array.from({ length: 9 * width }, (_, i) => Math.sin(i));
    writeFileSync(
      join(cwd, `${width}.npy`),
      Buffer.concat([npyHeader([9, width]), Buffer.from(values.buffer)]),
    );
  }
  await json(['convert', 'pairs', '6.npy', '5.npy', '--out', 'from-6'], { cwd });
  await json(['convert', 'pairs', '5.npy', '6.npy', '--out', 'from-5'], { cwd });
  const train = (data) => [
    'train',
    'embedding',
    '--data',
    data,
    '--out',
    `run-${data}`,
    '--init',
    checkpoint,
    '--steps',
    0,
  ];
  const { weights } = await json(train('from-6'), { cwd });
  expect((await readWeightsFile(weights)).weights).toEqual(
    new Map([...(await readWeightsFile(checkpoint)).weights].map(([name, array]) => [name, { ...array }])),
  );
  expect(await refusal(train('from-5'), { cwd })).toContain(
    'width 5 with 6, but these weights convert 6 to 5',
  );
});
