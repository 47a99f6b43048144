// What a second conversion may do to the set that a folder holds.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { fromPull, markInUse, openShards, toPull } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { convertGames, convertTokens, readGames, writeGames } from '../index.js';
import { simulated } from '../testing/logs.js';

const logs = (from, to) =>
  Object.fromEntries(
    Array.from({ length: to - from }, (_, i) => [`${from + i}.json`, simulated(from + i).log]),
  );
const bins = (from, to) =>
  Object.fromEntries(
    Array.from({ length: to - from }, (_, i) => [`${from + i}.bin`, asBuffer(Uint16Array.of(from + i, 1))]),
  );
const KINDS = { games: [convertGames, logs], tokens: [convertTokens, bins] };

async function manifestIn(out) {
  const shards = await openShards(out);
  await shards.verify();
  return shards.manifest;
}
const shardsOn = (out) =>
  ['train', 'val'].flatMap((split) => readdirSync(join(out, split)).map((name) => `${split}/${name}`)).sort();

describe.each(Object.keys(KINDS))('a folder with a set of %s', (kind) => {
  const [converter, filesOf] = KINDS[kind];
  const convert = (input, out, options) =>
    lastValueFrom(converter({ inputs: [input], out, threads: 1, ...options }));
  async function used() {
    const [input, out] = [folderOf(filesOf(0, 40)), scratch()];
    return { input, out, manifest: (await convert(input, out)).manifest };
  }

  test('takes other data, or another kind, only with replace', async () => {
    const { input, out, manifest } = await used();
    const other = folderOf(filesOf(40, 45));
    const otherKind = KINDS[kind === 'games' ? 'tokens' : 'games'][0];
    await expect(convert(other, out)).rejects.toThrow(`already holds other data: ${kind} from ${input}`);
    await expect(lastValueFrom(otherKind({ inputs: [input], out }))).rejects.toThrow('--replace');
    expect(await manifestIn(out)).toEqual(manifest);
    const { files } = (await convert(other, out, { replace: true })).manifest;
    expect(shardsOn(out)).toEqual(files.map(({ path }) => path).sort());
  });

  test('does not take shared validation data for the same data', async () => {
    const [val, out] = [[folderOf(filesOf(90, 92))], scratch()];
    await convert(folderOf(filesOf(0, 3)), out, { val });
    await expect(convert(folderOf(filesOf(3, 6)), out, { val })).rejects.toThrow('--replace');
  });

  test('knows its data when that has moved with it and changed, and without its journal', async () => {
    const [project, moved] = [scratch(), join(scratch(), 'moved')];
    await convert(folderOf(filesOf(0, 2), join(project, 'raw')), join(project, 'set'));
    renameSync(project, moved);
    rmSync(join(moved, 'raw'), { recursive: true });
    const [raw, out] = [folderOf(filesOf(5, 8), join(moved, 'raw')), join(moved, 'set')];
    expect((await convert(raw, out)).converted).toBe(3);
    rmSync(join(out, '.journal'), { recursive: true });
    const { manifest } = await convert(raw, out, { valShare: 0.5 });
    expect(shardsOn(out)).toEqual(manifest.files.map(({ path }) => path).sort());
  });

  test('notices a file that changed but kept its size and date', async () => {
    const { input, out } = await used();
    const path = join(input, readdirSync(input)[0]);
    utimesSync(path, 1000, 1000);
    await convert(input, out);
    writeFileSync(path, Buffer.alloc(statSync(path).size, 2));
    utimesSync(path, 1000, 1000);
    expect((await convert(input, out)).reused).toBe(0);
  });

  test('keeps its shards under a live run, whatever is asked', async () => {
    const { input, out, manifest } = await used();
    const mark = await markInUse(out);
    await expect(convert(folderOf(filesOf(40, 45)), out, { replace: true })).rejects.toThrow(
      'in use by a run',
    );
    await expect(convert(input, out, { valShare: 0.5 })).rejects.toThrow('in use by a run');
    expect((await convert(input, out)).manifest).toEqual(manifest);
    mark.release();
    expect((await convert(input, out, { valShare: 0.5 })).reused).toBe(0);
  });

  test('keeps them for a run that starts during the conversion', async () => {
    const { input, out, manifest } = await used();
    let mark;
    async function convertAgain() {
      for await (const event of toPull(converter({ inputs: [input], out, valShare: 0.5, threads: 1 })))
        if (event.type === 'progress') mark ??= await markInUse(out);
    }
    await expect(convertAgain()).rejects.toThrow('in use by a run');
    expect(await manifestIn(out)).toEqual(manifest);
    mark.release();
  });

  test('of the first release converts again from the inputs that it names, and leaves no old file', async () => {
    const [input, out] = [folderOf(filesOf(0, 40)), scratch()];
    cpSync(new URL(`../../../../test/release/snapshot/format-1/${kind}/shards`, import.meta.url), out, {
      recursive: true,
    });
    const stored = await manifestIn(out);
    await expect(convert(input, out)).rejects.toThrow('--replace');
    folderOf(
      { 'manifest.json': JSON.stringify({ ...stored, inputs: { ...stored.inputs, train: [input] } }) },
      out,
    );
    const fresh = scratch();
    expect((await convert(input, out)).manifest).toEqual((await convert(input, fresh)).manifest);
    expect(readdirSync(out, { recursive: true }).sort()).toEqual(
      readdirSync(fresh, { recursive: true }).sort(),
    );
  });

  test("loses none of the user's files, whatever their names", async () => {
    const { input, out } = await used();
    folderOf({ 'assets/0123456789ab-logo.svg': 'mine' }, out);
    await convert(input, out, { valShare: 0.5 });
    expect(existsSync(join(out, 'assets/0123456789ab-logo.svg'))).toBe(true);
  });
});

test('a mark holds where the set cannot be written to, and ends with a killed process', async () => {
  const [inputs, out] = [[folderOf(bins(0, 3))], scratch()];
  await lastValueFrom(convertTokens({ inputs, out }));
  // Root may write anywhere, so a file blocks the way.
  rmSync(join(out, '.lock'), { recursive: true });
  writeFileSync(join(out, '.lock'), '');
  const script = `await (await import('@millrace/core')).markInUse(process.argv[1]); console.log(); setInterval(() => {}, 1000);`;
  const run = spawn(process.execPath, ['--input-type=module', '-e', script, out]);
  const convert = () => lastValueFrom(convertTokens({ inputs, out, valShare: 0.5 }));
  try {
    await once(run.stdout, 'data');
    rmSync(join(out, '.lock'));
    await expect(convert()).rejects.toThrow(`process ${run.pid}`);
  } finally {
    run.kill('SIGKILL');
  }
  await once(run, 'exit');
  expect((await convert()).reused).toBe(0);
});

test('games can be added under a live run', async () => {
  const [input, out] = [folderOf(logs(0, 40)), scratch()];
  await lastValueFrom(convertGames({ inputs: [input], out }));
  const [mark, opened] = [await markInUse(out), await openShards(out)];
  expect(
    (await lastValueFrom(convertGames({ inputs: [folderOf(logs(40, 45), input)], out }))).converted,
  ).toBe(5);
  await opened.verify();
  mark.release();
});

describe('a pipeline', () => {
  const write = (files, options) => lastValueFrom(readGames([folderOf(files)]).pipe(writeGames(options)));

  test('replaces a set that has some of its games, and any other only when told to', async () => {
    const out = scratch();
    await write(logs(0, 9), { out });
    const manifest = await write(logs(8, 12), { out });
    await expect(write(logs(20, 23), { out })).rejects.toThrow('replace: true');
    expect(await manifestIn(out)).toEqual(manifest);
    expect((await write(logs(20, 23), { out, replace: true })).rows.train).toBe(2);
  });

  test('leaves the earlier set usable while it runs, as a kill would find it, and when it is unsubscribed', async () => {
    const [out, asKilled] = [scratch(), scratch()];
    const manifest = await write(logs(0, 9), { out });
    const before = readdirSync(out, { recursive: true });
    const games = fromPull(function* () {
      for (let i = 0; ; i++) {
        if (i === 2100) cpSync(out, asKilled, { recursive: true });
        yield {
          source: `${i}`,
          rounds: [[0, 0, 0, i, 0, 0, 0]],
          finalScores: [4, 3, 2, 1],
          rankByPlayer: [0, 1, 2, 3],
        };
      }
    });
    const writing = games.pipe(writeGames({ out, replace: true })).subscribe();
    await expect.poll(() => existsSync(join(asKilled, 'manifest.json'))).toBe(true);
    writing.unsubscribe();
    expect(readdirSync(join(asKilled, '.journal/pending/train'))).toHaveLength(1);
    expect([await manifestIn(asKilled), shardsOn(asKilled)]).toEqual([manifest, shardsOn(out)]);
    await expect.poll(() => readdirSync(out, { recursive: true })).toEqual(before);
    expect(await manifestIn(out)).toEqual(manifest);
  });
});
