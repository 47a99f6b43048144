// llama2.c's stories260K and nanoGPT's Shakespeare, from the folder that MILLRACE_DATA names.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { tokenWindows } from '@millrace/features';
import { readTokenizer } from '@millrace/ingest';
import { describe, expect, test } from 'vitest';
import { json, run } from '../support/command.js';
import { longTest } from '../support/long.js';
import { scratch, scratchFile } from '../support/scratch.js';

const { MILLRACE_DATA } = process.env;
if (!MILLRACE_DATA) console.warn('MILLRACE_DATA is not set, so the tests on real text are skipped.');

describe.skipIf(!MILLRACE_DATA)('real text', () => {
  const inData = (name) => join(MILLRACE_DATA, 'text', name);
  const stories = () => inData('stories260K/stories260K.bin');

  test("stories260K writes llama2.c's text, and has its loss", async () => {
    const { stdout } = await run(['predict', stories(), '--temperature', 0, '--max-tokens', 200]);
    expect(stdout).toBe(readFileSync(inData('stories260K/greedy-200.txt'), 'utf8'));
    const data = scratch();
    await json(['convert', 'tokens', inData('tinystories'), '--out', data]);
    // The reference is of the first 64 windows.
    const [{ read }] = tokenWindows(await openShards(data), 'all', 512, 64).rowGroups;
    const first = scratch();
    await json([
      'convert',
      'tokens',
      scratchFile('first.bin', Uint16Array.from(await read())),
      '--out',
      first,
    ]);
    const { loss } = await json(['eval', stories(), '--data', first, '--split', 'all']);
    expect(loss).toBeCloseTo(1.30715, 4);
  });

  test('its model.bin keeps every weight through a Hugging Face folder', async () => {
    const [folder, out] = [scratch(), join(scratch(), 'model.bin')];
    await json(['export', stories(), '--format', 'huggingface', '--out', folder]);
    await json(['export', folder, '--format', 'llama2c', '--out', out]);
    const [ours, theirs] = [out, stories()].map((path) => readFileSync(path));
    const end = 28 + 4 * 260_032;
    expect([ours.length, ours.subarray(0, end).equals(theirs.subarray(0, end))]).toEqual([
      theirs.length,
      true,
    ]);
    // The rotary tables are computed anew.
    for (let at = end; at < ours.length; at += 4)
      expect(ours.readFloatLE(at)).toBeCloseTo(theirs.readFloatLE(at), 6);
  });

  test('tok512.bin encodes each TinyStories story as SentencePiece did', async () => {
    const tokenizer = await readTokenizer(inData('stories260K/tok512.bin'));
    const ids = new Uint16Array(
      Uint8Array.from(readFileSync(inData('tinystories/tinystories_val.tok512.u16.bin'))).buffer,
    );
    const starts = [...ids.keys()].filter((i) => ids[i] === 1);
    expect(starts).toHaveLength(714);
    for (const [i, start] of starts.entries()) {
      const story = [...ids.subarray(start, starts[i + 1])];
      expect([1, ...tokenizer.encode(tokenizer.decode(story))].join()).toBe(story.join());
    }
  });

  test("Shakespeare's text gives nanoGPT's tokens", async () => {
    const [data, fromText] = [scratch(), scratch()];
    const { rows } = await json(['convert', 'tokens', inData('shakespeare'), '--out', data]);
    expect(rows).toEqual({ train: 1_003_854, val: 111_540, test: 0 });
    await json(['convert', 'tokens', inData('shakespeare/input.txt'), '--out', fromText]);
    expect((await openShards(fromText)).split('all').checksums).toEqual(
      (await openShards(data)).split('all').checksums,
    );
  });

  longTest("the shakespeare preset beats nanoGPT's loss", async () => {
    const data = scratch();
    await json(['convert', 'tokens', inData('shakespeare'), '--out', data]);
    const { steps, val } = await json([
      'train',
      'llama',
      '--data',
      data,
      '--out',
      scratch(),
      '--preset',
      'shakespeare',
    ]);
    expect(steps).toBe(2000);
    expect(val.loss).toBeLessThanOrEqual(1.75);
  });

  longTest('the defaults reach 1.60 in as many steps', async () => {
    const data = scratch();
    await json(['convert', 'tokens', inData('shakespeare'), '--out', data]);
    const { val } = await json(['train', 'llama', '--data', data, '--out', scratch(), '--steps', 2000]);
    expect(val.loss).toBeLessThanOrEqual(1.6);
  });
});
