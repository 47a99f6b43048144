import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, linkSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch, scratchFile } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { claimOutput, filesRead } from './output-file.js';

const STORED = new URL('../../../test/release/snapshot/format-1/table', import.meta.url);

async function write(path, content, claim = {}) {
  await (await claimOutput(path, { command: 'export', ...claim })).write(content);
  return readFileSync(path, 'utf8');
}

test('a command replaces what it wrote, until someone changes that', async () => {
  const path = join(scratch(), 'new', 'model.bin');
  expect(await write(path, 'first')).toBe('first');
  expect(await write(path, Buffer.from('second'))).toBe('second');
  await expect(write(path, 'page', { command: 'report' })).rejects.toThrow('add --replace');
  cpSync(path, `${path}.kept`);
  await expect(write(`${path}.kept`, 'third')).rejects.toThrow('add --replace');
  appendFileSync(path, ', edited');
  await expect(write(path, 'third')).rejects.toThrow('has changed since');
  expect(readFileSync(path, 'utf8')).toBe('second, edited');
  expect(await write(path, 'third', { replace: true })).toBe('third');
});

test('an empty file holds nothing to lose', async () =>
  expect(await write(scratchFile('from-mktemp', ''), 'content')).toBe('content'));

test('no part of a run or a shard set is replaced, under any name, though a file may go beside them', async () => {
  const folder = scratch();
  cpSync(STORED, folder, { recursive: true });
  const parts = ['run', 'shards'].flatMap((name) =>
    readdirSync(join(folder, name), { recursive: true }).map((part) => join(folder, name, part)),
  );
  expect(parts.length).toBeGreaterThan(15);
  symlinkSync(join(folder, 'run', 'metrics.jsonl'), join(folder, 'link'));
  for (const path of [...parts, join(folder, 'link'), join(folder, 'run', 'checkpoints', 'new', 'x')])
    await expect(write(path, 'x', { replace: true })).rejects.toThrow('is a part of the');
  for (const content of ['a', 'b']) expect(await write(join(folder, 'run', 'x.onnx'), content)).toBe(content);
});

test('an input is not replaced, even one that the command wrote', async () => {
  const folder = scratch();
  const [path, link] = [join(folder, 'model.safetensors'), join(scratch(), 'link')];
  await write(path, 'weights');
  linkSync(path, link);
  for (const out of [path, link]) {
    const claim = { replace: true, inputs: () => filesRead(folder) };
    await expect(write(out, 'x', claim)).rejects.toThrow('would replace an input');
  }
});

test('only a plain file is written', async () => {
  const folder = folderOf({ 'full/notes.txt': 'mine' });
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  await expect(write(join(folder, 'pipe'), 'x', { replace: true })).rejects.toThrow('a device or a pipe');
  await expect(write(join(folder, 'full'), 'x', { replace: true })).rejects.toThrow('is a folder');
});

test('a failure halfway leaves the earlier output, which can still be replaced', async () => {
  const folder = scratch();
  const path = join(folder, 'rewards.jsonl');
  await write(path, 'whole');
  async function* failing() {
    yield 'half';
    throw new Error('a bad input');
  }
  await expect(write(path, failing())).rejects.toThrow('a bad input');
  expect(readdirSync(folder).sort()).toEqual(['.millrace-outputs', 'rewards.jsonl']);
  expect(readFileSync(path, 'utf8')).toBe('whole');
  expect(await write(path, 'again')).toBe('again');
});
