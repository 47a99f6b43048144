import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { lockFolder } from './folder-lock.js';

function claimFromElsewhere(folder) {
  const path = join(folder, '.lock', 'other.claim');
  mkdirSync(join(folder, '.lock'));
  writeFileSync(path, JSON.stringify({ host: 'elsewhere', pids: '', pid: 7, started: '1' }));
  return path;
}

test('a held folder is refused until it is released', async () => {
  const folder = scratch();
  const lock = await lockFolder(folder);
  await expect(lockFolder(folder)).rejects.toThrow(`in use by process ${process.pid}`);
  lock.confirm();
  lock.release();
  expect(() => lock.confirm()).toThrow('in use');
  (await lockFolder(folder)).release();
});

test('a claim whose pid now belongs to another process is void', async () => {
  const folder = scratch();
  const old = await lockFolder(folder);
  const path = join(folder, '.lock', readdirSync(join(folder, '.lock'))[0]);
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), started: 'earlier' }));
  (await lockFolder(folder)).release();
  expect(() => old.confirm()).toThrow('in use');
  old.release();
});

test("another machine's claim holds while it is touched, and no longer", async () => {
  const folder = scratch();
  const path = claimFromElsewhere(folder);
  const touching = setInterval(() => utimesSync(path, new Date(), new Date()), 50);
  await expect(lockFolder(folder)).rejects.toThrow('process 7 on elsewhere');
  clearInterval(touching);
  utimesSync(path, 0, 0);
  (await lockFolder(folder)).release();
});
