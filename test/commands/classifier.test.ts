// Tables and images through the classifier: the commands on a table, and the library on the rest.
import { readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { json, logOf, refusal } from '#support/command.js';
import { scratch, scratchFile } from '#support/scratch.js';
import { encodingOf, IGNORED_LABEL, openShards, randomFor } from '@millrace/core';
import { classPredictor, evaluateClasses, evaluateClassifier } from '@millrace/eval';
import { denseBatchesPerEpoch, encoderOf, labelledBatches } from '@millrace/features';
import { convertImages, convertTable, sampleImages, sampleTable } from '@millrace/ingest';
import { readPictures, readUnlabelled } from '@millrace/ingest/internal';
import { asClassifier, Classifier, classifierToOnnx, readWeightsFile } from '@millrace/models';
import { linear, ownVariable, useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import ort from 'onnxruntime-node';
import { lastValueFrom, range, map, toArray } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';

const all = async (iterable) => {
  const values = [];
  for await (const value of iterable) values.push(value);
  return values;
};

async function shardsOf(convert, options) {
  const out = scratch();
  await lastValueFrom(convert({ ...options, out }));
  return openShards(out);
}

async function expectOnnxToGive(onnx, values, shape, predictions) {
  const session = await ort.InferenceSession.create(onnx);
  const { probabilities } = await session.run({ input: new ort.Tensor(Float32Array.from(values), shape) });
  const ours = predictions.flatMap((prediction) => prediction.probabilities);
  expect([...probabilities.data]).toEqual(ours.map((value) => expect.closeTo(value, 5)));
}

beforeAll(() => useDevice());

describe("a table, trained with the original's YAML", () => {
  const [raw, data, run] = [scratch(), scratch(), scratch()];
  const ROWS =
    'soil;height_cm;leaf_cm;seed_g\nLoam;150;4,5;0,6\nclay;120;NA;0,8\npeat;100;4;1,1\n;100;4;1,1\n';
  let trained, plants;

  beforeAll(async () => {
    await lastValueFrom(sampleTable({ out: raw, count: 400 }));
    const text = readFileSync(join(raw, 'simulated-plants.csv'), 'utf8');
    plants = scratchFile('plants.csv', text.replaceAll('birch', '=birch()').replace(',sand,', ',,'));
    const { rows } = await json([
      'convert',
      'table',
      plants,
      '--label',
      -1,
      '--val-share',
      0.25,
      '--out',
      data,
    ]);
    expect(rows).toEqual({ train: 300, val: 100, test: 0 });
    const config = scratchFile(
      'config.yaml',
      `workspace: ${run}
train:
  batch_size: 32
  max_epochs: 4
  num_samples_per_epoch: 150
  optimizer:
    method: Adam
    params: { lr: 1e-2 }
    lr_schedule: { method: linear, params: { warmup_steps: 2 } }`,
    );
    trained = await json(['train', 'classifier', '--data', data, '--config', config]);
  });

  test("the schedule's length comes from the data, and each epoch's line has its mean loss", () => {
    const log = logOf(run);
    expect(log.map(({ lr }) => lr)).toEqual(
      Array.from({ length: 40 }, (_, s) => expect.closeTo(0.01 * (s < 2 ? s / 2 : (40 - s) / 38), 12)),
    );
    const lines = [
      ...trained.stderr.matchAll(
        /^TRAIN \[epoch: (\d)\/4\] \|\| train_loss: (\S+) \|\| lr: \S+ \|\| time: \d+\.\d secs\.$/gm,
      ),
    ];
    const meanOf = (epoch) =>
      log.slice(10 * epoch, 10 * epoch + 10).reduce((sum, line) => sum + line.loss / 10, 0);
    expect(lines.map(([, epoch, loss]) => [+epoch, +loss])).toEqual(
      [0, 1, 2, 3].map((epoch) => [epoch, expect.closeTo(meanOf(epoch), 4)]),
    );
    expect(trained.stderr).toContain('do not apply: train.num_samples_per_epoch');
    expect(trained.val.accuracy).toBeGreaterThan(0.85);
    expect(trained.val.baseline.accuracy).toBeLessThan(0.45);
  });

  test('the weights file alone predicts raw rows, as its ONNX export does', async () => {
    const onnx = join(scratch(), 'plants.onnx');
    const predicted = await json(['predict', trained.weights, scratchFile('new.csv', ROWS)]);
    await json(['export', trained.weights, '--format', 'onnx', '--out', onnx]);
    expect(predicted.classes).toEqual(['=birch()', 'alder', 'cedar']);
    expect(predicted.predictions.map((prediction) => prediction.class)).toEqual([
      '=birch()',
      'alder',
      'cedar',
      'cedar',
    ]);
    expect(predicted.stderr).toMatch(/new.csv:4: the model does not know "peat"/);
    const values = [150, 4.5, 0.6, 1, 120, NaN, 0.8, 0, 100, 4, 1.1, -1, 100, 4, 1.1, NaN];
    await expectOnnxToGive(onnx, values, [4, 4], predicted.predictions);
  });

  test('a class that starts with = stays text in the CSV, and no input is overwritten', async () => {
    const [input, out] = [scratchFile('new.csv', ROWS), join(scratch(), 'species.csv')];
    await json(['predict', run, input, '--out', out]);
    const [header, first] = readFileSync(out, 'utf8').split('\n');
    expect(header).toBe('source,class,p(=birch()),p(alder),p(cedar)');
    expect(first).toMatch(/new.csv:2,"'=birch\(\)",(1|0\.9\d*),/);
    const link = join(scratch(), 'link.csv');
    symlinkSync(input, link);
    for (const named of [input, link, dirname(input), join(dirname(input), '*.csv')])
      expect(await refusal(['predict', run, named, '--out', input])).toContain('would replace an input');
    expect(readFileSync(input, 'utf8')).toBe(ROWS);
  });

  test("another shard set is scored with the model's scaling, not its own", async () => {
    const model = Classifier.from(await readWeightsFile(trained.weights));
    const lines = readFileSync(plants, 'utf8')
      .trim()
      .split('\n')
      .filter((line) => !line.endsWith('alder'));
    const some = scratchFile('some.csv', lines.map((line) => line.split(',').reverse().join()).join('\n'));
    const { metrics } = await evaluateClassifier(
      model,
      await shardsOf(convertTable, { inputs: [some], label: 'species' }),
      'all',
    );
    const rows = await all(readUnlabelled([some], model.encoding));
    const losses = (await classPredictor(model)(rows.map(({ values }) => values))).map(
      ({ probabilities }, i) => -Math.log(probabilities[lines[i + 1].endsWith('cedar') ? 2 : 0]),
    );
    expect(metrics.loss).toBeCloseTo(losses.reduce((sum, loss) => sum + loss) / losses.length, 6);

    for (const [change, message] of [
      [['cedar', 'oak'], 'has the class "oak", which the model does not know'],
      [['soil', 'ground'], 'has no column "soil"'],
    ]) {
      const inputs = [scratchFile('other.csv', lines.join('\n').replace(...change))];
      await expect(
        evaluateClassifier(model, await shardsOf(convertTable, { inputs, label: 'species' })),
      ).rejects.toThrow(message);
    }
    model.dispose();
  });
});

test('table rows are encoded and labelled, and -100 is no class and no sample', async () => {
  const inputs = [scratchFile('a.csv', 'x,code,y\n1,7,a\n5,8,b\nNA,,a\n9,9,-100\n')];
  const shards = await shardsOf(convertTable, { inputs, label: 'y', text: ['code'], valShare: 0 });
  const [batch] = await lastValueFrom(labelledBatches(shards, 'train', { batchSize: 9 }).pipe(toArray()));
  expect(batch).toMatchObject({ shape: [4, 5], samples: 3, labels: Int32Array.of(0, 1, 0, IGNORED_LABEL) });
  expect([...batch.values]).toEqual(
    [
      [-1, 0, 1, 0, 0],
      [1, 0, 0, 1, 0],
      [0, 1, 0, 0, 1],
      [3, 0, 0, 0, 0],
    ].flat(),
  );
  // A set that holds the codes as numbers gives the same inputs.
  expect(encoderOf(encodingOf(shards))([[5, 8]]).values).toEqual(batch.values.slice(5, 10));
});

describe('simulated images', () => {
  const folder = scratch();
  beforeAll(() => lastValueFrom(sampleImages({ out: folder, count: 160 })));

  test('the cnn learns them, and their files are predicted as their shards are', async () => {
    const shards = await shardsOf(convertImages, {
      inputs: [folder],
      valShare: 0,
      size: { width: 16, height: 16 },
    });
    const model = new Classifier(encodingOf(shards), { channels: [8, 16] });
    const data = {
      batchesPerEpoch: denseBatchesPerEpoch(shards.split('train'), 16),
      batches: (from) => labelledBatches(shards, 'train', { batchSize: 16, seed: 0, from, epochs: Infinity }),
    };
    await lastValueFrom(
      train({
        model,
        data,
        out: scratch(),
        settings: { train: { epochs: 15, val_every: 1000 }, optimizer: { lr: 3e-3 } },
      }),
    );
    const { accuracy } = (await evaluateClassifier(model, shards, 'train')).metrics;
    expect(accuracy).toBeGreaterThan(0.9);
    const pictures = await all(readPictures([folder], model.encoding));
    const right = (await classPredictor(model)(pictures.map(({ pixels }) => pixels))).filter(({ label }, i) =>
      pictures[i].source.includes(`/${model.encoding.classes[label]}/`),
    );
    expect(right.length / 160).toBe(accuracy);
    const larger = await shardsOf(convertImages, { inputs: [join(folder, '*', '*-1?.png')] });
    await expect(evaluateClassifier(model, larger)).rejects.toThrow('--size 16x16 --channels 1');
    model.dispose();
  });

  test.each([[[4, 5, 6, 7]], [[]]])(
    'in colour, the export with the convolutions %j gives our outputs',
    async (channels) => {
      const [height, width, random] = [11, 14, randomFor('pixels')];
      const scaling = { mean: [0.2, 0.5, 0.6], deviation: [0.1, 0.02, 0.3] };
      const encoding = {
        kind: 'images',
        classes: [...'abc'],
        counts: [1, 1, 1],
        height,
        width,
        channels: 3,
        ...scaling,
      };
      const model = new Classifier(encoding, { channels, kernelSize: 5 });
      const images = [0, 1].map(() =>
        Uint8Array.from({ length: height * width * 3 }, () => random.below(256)),
      );
      const planes = images.flatMap((pixels) =>
        [0, 1, 2].flatMap((channel) => [...pixels.filter((_, i) => i % 3 === channel)]),
      );
      await expectOnnxToGive(
        await classifierToOnnx(model),
        planes.map((byte) => byte / 255),
        [2, 3, height, width],
        await classPredictor(model)(images),
      );
      model.dispose();
    },
  );
});

test("a user's network with a label at each position trains the same whatever lies under -100", async () => {
  /** Two rows of six positions, each labelled by its larger value. Every third is ignored. */
  function batchAt(step, filler) {
    const random = randomFor('positions', step);
    const pairs = Array.from({ length: 12 }, () => [random.float(), random.float()]);
    const labels = Int32Array.from(pairs, ([a, b], i) => (i % 3 ? Number(b > a) : IGNORED_LABEL));
    const values = pairs.flatMap((pair, i) => (i % 3 ? pair : [filler, -filler]));
    return { values, labels, samples: 8, next: { epoch: step + 1, position: 0 } };
  }
  async function trained(filler) {
    const weight = ownVariable(new Float32Array(4), [2, 2]);
    const logits = ({ values }) => linear(tf.tensor(values, [12, 2]), weight).reshape([2, 6, 2]);
    const batches = (count) => range(0, count).pipe(map((step) => batchAt(step, filler)));
    const model = asClassifier({ name: 'tagger', parameters: new Map([['weight', weight]]), logits });
    const settings = { train: { steps: 60, val_every: 1000 }, optimizer: { lr: 0.05 } };
    await lastValueFrom(
      train({ model, settings, out: scratch(), data: { batchesPerEpoch: 1, batches: () => batches(60) } }),
    );
    const { metrics } = await evaluateClasses({ logits }, batches(10), {
      classes: ['first', 'second'],
      counts: [1, 1],
    });
    return { weights: weight.dataSync(), metrics };
  }
  const [plain, filled] = [await trained(0), await trained(50)];
  expect(filled).toEqual(plain);
  expect(plain.metrics.labels).toBe(80);
  expect(plain.metrics.accuracy).toBeGreaterThan(0.9);
});
