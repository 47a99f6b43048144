import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { describe, expect, test } from 'vitest';
import { CONVERTERS } from '../conversion/converters.js';
import { chosenLayers } from '../settings/gather.js';
import { Layers } from '../settings/layers.js';
import { embedding } from './recipe.js';
import { resolveAuto } from './settings.js';

const folder = scratch();
const written = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));

describe("facefusion-labs' config.ini", () => {
  const FIRST = `[training.dataset]
file_pattern = faces/**/*.jpg

[training.loader]
batch_size = 64
num_workers = 8
split_ratio = 0.75

[training.model]
source_path = a.onnx
target_path = b.onnx

[training.trainer]
learning_rate = 2e-3
max_epochs = 7
strategy = auto
precision = 16-mixed

[training.output]
directory_path = .outputs
file_pattern = converter_{epoch}_{step}
resume_path = .outputs/last.ckpt

[exporting]
ir_version = 10
opset_version = 15
`;
  const CROSSFACE = `${FIRST.replace('learning_rate = 2e-3\n', '')}[training.optimizer]\nlearning_rate = 2e-3\n`;

  async function read(text) {
    const { layers, original } = await chosenLayers(embedding, { config: written('config.ini', text) });
    const recipe = { origin: 'the config', settings: original.defaults };
    return { original, settings: new Layers(embedding.defaults, [recipe], layers).parse(embedding.schema) };
  }

  test.each([
    ['plain', 'adam', 3, FIRST],
    ['crossface', 'adamw', 5, CROSSFACE],
  ])('selects %s with %s by its version', async (network, name, keep_best, text) => {
    const { original, settings } = await read(text);
    expect(settings).toMatchObject({
      model: { network, dropout: 0.1 },
      train: { batch_size: 64, epochs: 7, keep_best, monitor: 'train.loss' },
      optimizer: { name, lr: 0.002 },
      schedule: { name: 'plateau', patience: 10, factor: 0.1 },
    });
    expect(original.data.inputs(settings)).toMatchObject({
      inputs: ['faces/**/*.jpg'],
      valShare: 0.25,
      jitter: 1,
    });
    expect([original.init, original.ignored.join(' ')]).toEqual([
      undefined,
      '[exporting] training.loader.num_workers training.trainer.strategy training.output.file_pattern',
    ]);
  });

  test("takes Lightning's precisions, and refuses others", async () => {
    const precisionOf = async (name) =>
      (await read(FIRST.replace('16-mixed', name))).settings.train.precision;
    for (const [theirs, ours] of Object.entries({ 32: 'float32', 'bf16-mixed': 'bf16', '16-mixed': 'auto' }))
      expect(await precisionOf(theirs)).toBe(ours);
    await expect(precisionOf('half')).rejects.toThrow('training.trainer.precision');
  });

  test('reads what configparser reads, and blanks leave the defaults', async () => {
    const typed = FIRST.replace('batch_size = 64', 'Batch_Size: 64')
      .replace('path = a', 'path : a')
      .replaceAll('\n', '\r\n');
    const [{ settings, original }, clean] = [await read(`\ufeff${typed}`), await read(FIRST)];
    expect([settings, original.data.inputs(settings)]).toEqual([
      clean.settings,
      clean.original.data.inputs(settings),
    ]);
    const blank = await read(CROSSFACE.replace(/=.*/g, '='));
    expect(blank.settings).toMatchObject({ model: { network: 'crossface' }, train: { batch_size: 128 } });
    expect(() => blank.original.data.inputs(blank.settings)).toThrow('training.model.source_path is blank');
  });

  test('takes preprocessing beside the paths, and starts from a resume_path that exists', async () => {
    const last = written('last.ckpt', '');
    const text = FIRST.replace('b.onnx', 'b.onnx\ntarget_size = 128x256\ntarget_mean = 1, 2, 3').replace(
      '.outputs/last.ckpt',
      last,
    );
    const { original, settings } = await read(text);
    expect(original.data.inputs(settings).embedders.target).toEqual({
      model: 'b.onnx',
      size: [128, 256],
      mean: [1, 2, 3],
    });
    expect(original.init).toBe(last);
  });

  test.each([
    ['batch_size', 'batch_sise', 'Did you mean training.loader.batch_size?'],
    ['0.75', '75', 'config.ini: training.loader.split_ratio cannot be 75'],
    ['= 7', '= 0', 'training.trainer.max_epochs'],
  ])('refuses %s written as %s', (right, wrong, message) =>
    expect(read(FIRST.replace(right, wrong))).rejects.toThrow(message),
  );
});

test('the recipe follows the amount of data, validates at every epoch, and leaves given settings alone', () => {
  const recipe = (settings, pairs) => {
    const layers = new Layers(embedding.defaults, [], [{ origin: 'a test', settings }]);
    const { model, train } = resolveAuto(
      layers.parse(embedding.schema),
      { pairs, batchesPerEpoch: pairs / 100 },
      (key) => layers.isAuto(key),
    );
    return [model.dropout, train.steps, train.val_every];
  };
  expect(recipe({}, 2500)).toEqual([0.2, 25 * 25, 25]);
  expect(recipe({}, 75_000)).toEqual([0.1, 5 * 750, 750]);
  expect(recipe({ train: { accumulate: 2, epochs: 3 } }, 2500)).toEqual([0.2, undefined, 13]);
  expect(recipe({ model: { dropout: 0 }, train: { steps: 5, val_every: 2 } }, 2500)).toEqual([0, 5, 2]);
});

test("an embedder's flags need its model, and a second one", () => {
  const pairs = CONVERTERS.find(({ name }) => name === 'pairs');
  const convert = (options) => () => pairs.convert({ inputs: ['photos'], out: folder, ...options });
  expect(convert({ targetSize: '224' })).toThrow('--target-size needs --target-model');
  expect(convert({ sourceModel: 'a.onnx' })).toThrow('give --target-model too');
  expect(convert({ sourceModel: 'a.onnx', sourceOrder: 'rbg' })).toThrow('--source-order cannot be rbg');
});
