// A command starts quickly because of what it does not load.
import { run, simulatedShards, withPreload } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';

async function importsOf(...args) {
  const { status, stderr } = await run(args, { command: withPreload('list-imports.js') });
  expect(status, stderr).toBe(0);
  const files = [...stderr.matchAll(/^imports (file:.*)$/gm)].map(([, url]) => url);
  const named = (pattern) => [...new Set(files.flatMap((url) => pattern.exec(url)?.[1] ?? []))].sort();
  return {
    packages: named(/.*\/(?:node_modules|packages)\/((?:@[^/]+\/)?[^/]+)/),
    entries: named(/\/recipes\/dist\/(\w+)\/recipe\.js/),
  };
}

test.each([[['--help']], [['convert', '--help']]])('%j loads only the parser', async (args) =>
  expect((await importsOf(...args)).packages).toEqual(['cli', 'commander']),
);

test('converting loads no TensorFlow.js, and training loads one model and no readers of raw files', async () => {
  const { logs, data } = await simulatedShards(scratch(), 20);
  const converting = await importsOf('convert', 'games', logs, '--out', data);
  expect(converting.packages).toContain('ingest');
  expect(converting.packages).not.toContain('@tensorflow/tfjs');
  const training = await importsOf('train', 'grp', '--data', data, '--out', scratch(), '--steps', 1);
  expect(training.entries).toEqual(['grp']);
  expect(training.packages).toContain('@tensorflow/tfjs');
  expect(training.packages).not.toContain('ingest');
});
