// A classifier on a backbone, beside onnxruntime on its export and scikit-learn on its vectors.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { json, ROOT } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { beforeAll, describe, expect, test } from 'vitest';

const python = process.env.MILLRACE_PYTHON;
if (!python) console.warn('Skipped: set MILLRACE_PYTHON=$(tools/setup-python.sh).');

describe.skipIf(!python)('from raw images, onnxruntime gives our probabilities', () => {
  const raw = scratch();
  beforeAll(() => json(['sample', 'images', '--count', 80, '--out', raw]));

  test('for each form of backbone, and scikit-learn fits the same probe', async () => {
    const forms = [
      ['map', 'batch', ['--size', 28, '--backbone-scaling', 'caffe']],
      ['softmax', 'batch', ['--backbone-scaling', 'imagenet']],
      ['tokens', 'batch', []],
      ['half-grey', 4, ['--backbone-scaling', 'bytes']],
    ];
    const [paths, ours] = [[], []];
    for (const [name, , flags] of forms) {
      const [data, run, onnx] = [scratch(), scratch(), join(scratch(), 'model.onnx')];
      const backbone = join(ROOT, 'packages', 'ingest', 'fixtures', 'backbones', `${name}.onnx`);
      await json(['convert', 'images', raw, '--backbone', backbone, ...flags, '--out', data]);
      const length = name === 'map' ? ['--set', 'train.epochs=200'] : ['--steps', 10];
      await json(['train', 'classifier', '--data', data, '--out', run, ...length]);
      const { predictions } = await json(['predict', run, raw, '--last']);
      await json(['export', run, '--last', '--format', 'onnx', '--out', onnx]);
      paths.push(data, onnx);
      ours.push(new Map(predictions.map(({ source, probabilities }) => [source, probabilities])));
    }
    const script = join(ROOT, 'tools', 'reference', 'backbone_read_back.py');
    const theirs = JSON.parse(execFileSync(python, [script, ...paths], { encoding: 'utf8' }));
    const near = (i, digits) =>
      theirs[i].sources.map((source) => ours[i].get(source).map((value) => expect.closeTo(value, digits)));
    for (const [i, [name, batch]] of forms.entries()) {
      expect([theirs[i].sources.length, theirs[i].batch], name).toEqual([72, batch]);
      expect(theirs[i].onnxruntime, name).toEqual(near(i, 4));
    }
    expect(theirs[0].scikit_learn).toEqual(near(0, 1.5));
  });
});
