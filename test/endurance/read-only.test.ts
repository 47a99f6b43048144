// Every input lies on a read-only mount, which binds root too, under a name that a pattern or a URL would misread.
import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json, MILLRACE, refusal } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { formatOne, KINDS } from '../release/kinds.js';

const ODD = 'my [1] (é) {a,b} #2 %20 牌譜';
const MOUNT = 'mount --bind -o ro "$0" "$0" && exec "$@"';

test.each(KINDS)('$kind convert, and $model trains, is scored and exports', async (entry) => {
  const { kind, model, sample, convert = [] } = entry;
  const [from, to] = [join(scratch(), ODD), join(scratch(), ODD)];
  const [raw, data, run, config] = ['raw', 'shards', 'run', 'seed.toml'].map((name) => join(from, name));
  cpSync(formatOne(kind), from, { recursive: true });
  await json(['sample', kind, ...sample, '--out', raw]);
  writeFileSync(config, '[train]\nsteps = 2');
  const options = {
    command: ['unshare', '--map-root-user', '--mount', 'sh', '-c', MOUNT, from, ...MILLRACE],
  };

  const converted = await json(['convert', kind, raw, ...convert, '--out', join(to, 'shards')], options);
  const plain = join(scratch(), 'raw');
  cpSync(raw, plain, { recursive: true });
  expect(converted.rows).toEqual((await json(['convert', kind, plain, ...convert, '--out', scratch()])).rows);
  const training = ['train', model, '--data', data, '--config', config, '--out', join(to, 'run')];
  expect((await json(training, options)).steps).toBe(2);
  const scoring = ['eval', run, '--data', data];
  expect((await json(scoring, options)).loss).toBe((await json(scoring)).loss);
  const exporting = ['export', run, '--format', 'safetensors', '--out'];
  await json([...exporting, join(to, 'out.safetensors')], options);
  expect(existsSync(join(to, 'out.safetensors'))).toBe(true);
  expect(await refusal([...exporting, join(from, 'new', 'out.safetensors')], options)).toMatch(/read-only/i);
});
