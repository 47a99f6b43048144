// Python's libraries on the classifier's shards, weights and exports.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { json, ROOT } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';

const python = process.env.MILLRACE_PYTHON;
if (!python) console.warn('Skipped: set MILLRACE_PYTHON=$(tools/setup-python.sh).');

test.skipIf(!python).each([
  ['table', ['--label', 'species']],
  ['images', ['--size', '20x12', '--channels', 3]],
])(
  '%s: PyTorch and onnxruntime give our probabilities from the rows that pyarrow reads',
  async (kind, flags) => {
    const [raw, data, run, onnx] = [scratch(), scratch(), scratch(), join(scratch(), 'model.onnx')];
    await json(['sample', kind, '--count', 120, '--out', raw]);
    await json(['convert', kind, raw, ...flags, '--out', data]);
    const flagsOfRun = ['--steps', 40, '--set', 'model.boosting_rounds=0'];
    const { weights } = await json(['train', 'classifier', '--data', data, '--out', run, ...flagsOfRun]);
    const [{ predictions }] = await Promise.all([
      json(['predict', run, raw, '--last']),
      json(['export', run, '--last', '--format', 'onnx', '--out', onnx]),
    ]);
    const script = join(ROOT, 'tools', 'reference', 'classifier_read_back.py');
    const theirs = JSON.parse(execFileSync(python, [script, data, weights, onnx], { encoding: 'utf8' }));

    const ours = new Map(predictions.map(({ source, probabilities }) => [source, probabilities]));
    const expected = theirs.sources.map((source) =>
      ours.get(source).map((value) => expect.closeTo(value, 4)),
    );
    expect(theirs.sources).toHaveLength(108);
    expect(theirs.pytorch).toEqual(expected);
    expect(theirs.onnxruntime).toEqual(expected);
  },
);
