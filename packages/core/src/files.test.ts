import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { writeDurably } from './files.js';

test('replacing a file through a link keeps the link and the permissions', async () => {
  const [file, link] = [join(scratch(), 'file'), join(scratch(), 'link')];
  writeFileSync(file, 'old', { mode: 0o600 });
  symlinkSync(file, link);
  await writeDurably(link, 'new');
  expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual(
    ['new', 0o600, true],
  );
});
