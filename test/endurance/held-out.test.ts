// Every kind of data is converted with two seeds, and weights from the first set are scored on the second.
import { copyFileSync, cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { randomFor } from '@millrace/core';
import { json, logOf, refusal, set } from '#support/command';
import { SMALL_LLAMA, TOKENIZER_BIN } from '#support/llama';
import { mortalProject, PYTORCH_CHECKPOINT, trainToStep } from '#support/mortal-project';
import { folderOf, scratch } from '#support/scratch';
import { sharedRows } from '#support/shard-rows';
import { expect, test } from 'vitest';
import { formatOne, KINDS } from '../release/kinds.js';

const CONTENT = {
  games: ['rounds', 'final_scores'],
  graph: ['relation', 'row', 'column'],
  pairs: ['source'],
  table: ['numbers', 'texts'],
  images: ['pixels'],
};

test.each(KINDS.filter(({ kind }) => kind in CONTENT))(
  '$model leaves out exactly the $kind rows that it trained on',
  async ({ kind, sample, convert = [], model, settings }) => {
    const cwd = scratch();
    const millrace = (...args) => json(args, { cwd });
    await millrace('sample', kind, ...sample, '--out', 'raw', '--threads', 1);
    const split = ['--val-share', 0.4, '--threads', 1];
    for (const seed of [0, 1])
      await millrace('convert', kind, 'raw', ...convert, ...split, '--seed', seed, '--out', `set${seed}`);
    // Validation would blend a table's trees anew, also at a rate of 0.
    const fixed = set({ ...settings, ...(kind === 'table' && { 'model.boosting_rounds': 0 }) });
    const train = (...args) => millrace('train', model, '--steps', 2, ...fixed, ...args);
    expect((await train('--data', 'set0', '--out', 'run')).val.held_out).toEqual({
      known: true,
      left_out: 0,
    });

    const left_out = await sharedRows(join(cwd, 'set1'), [join(cwd, 'set0')], CONTENT[kind]);
    expect(left_out).toBeGreaterThan(3);
    const format = kind === 'games' ? 'pth' : 'safetensors';
    await millrace('export', 'run', '--format', format, '--out', 'exported');
    const scored = await millrace('eval', 'exported', '--data', 'set1', ...set(settings));
    expect(scored.held_out).toEqual({ known: true, left_out });

    // With a rate of 0 the weights stay, so validation in training must give the same figure.
    const { val } = await train(
      '--data',
      'set1',
      '--out',
      'tuned',
      '--init',
      'run',
      '--set',
      'optimizer.lr=0',
    );
    expect(val.held_out).toEqual(scored.held_out);
    expect(logOf(join(cwd, 'tuned')).at(-1).val.loss).toBeCloseTo(scored.loss, 4);

    // Without their companion, the same weights are scored on all the rows.
    rmSync(join(cwd, 'exported.trained-rows'));
    const whole = await millrace('eval', 'exported', '--data', 'set1', ...set(settings));
    const countOf = ({ rounds, edges, rows, labels }) => rounds ?? edges ?? rows ?? labels;
    expect(countOf(scored)).toBeLessThan(countOf(whole));
  },
);

test.each([
  ['long', 'characters', 150, 'candle'],
  ['short', 'characters', 12, 'huggingface'],
  ['short', TOKENIZER_BIN, 12, 'llama2c'],
])(
  'Llama leaves out %s documents that were cut and ordered anew (%#)',
  async (_, tokenizer, words, format) => {
    const random = randomFor('documents');
    const word = () => Array.from({ length: 4 }, () => 'abcdefgh'[random.below(8)]).join('');
    const texts = (count) =>
      Array.from({ length: count }, () => Array.from({ length: words }, word).join(' '));
    const lines = (...lists) =>
      lists
        .flat()
        .map((text) => `${JSON.stringify({ text })}\n`)
        .join('');
    const [seen, unseen, other] = [texts(30), texts(10), texts(10)];
    const mixed = lines(seen.slice(20).toReversed(), unseen, seen.slice(3, 9).toReversed());
    const cwd = folderOf({
      'seen.jsonl': lines(seen),
      'unseen.jsonl': lines(unseen),
      'other.jsonl': lines(other),
      'mixed.jsonl': mixed,
    });
    const millrace = (...args) => json(args, { cwd });
    const convert = (out, train, val) =>
      millrace(
        'convert',
        'tokens',
        train,
        '--val',
        val,
        '--tokenizer',
        tokenizer,
        '--out',
        out,
        '--threads',
        1,
      );
    const [first, second] = [
      await convert('set0', 'seen.jsonl', 'unseen.jsonl'),
      await convert('set1', 'other.jsonl', 'mixed.jsonl'),
    ];
    const { val } = await millrace(
      'train',
      'llama',
      '--data',
      'set0',
      '--out',
      'run',
      '--steps',
      2,
      ...SMALL_LLAMA,
    );
    expect(val.held_out).toEqual({ known: true, left_out: 0 });

    await millrace('export', 'run', '--format', format, '--out', 'exported');
    const scored = await millrace(
      'eval',
      'exported',
      '--data',
      'set1',
      ...set({ 'model.n_heads': 4, 'model.max_seq_len': 40 }),
    );
    const kept = second.rows.val - scored.held_out.left_out;
    expect(scored.held_out.known).toBe(true);
    expect(scored.tokens).toBeLessThan(kept);
    expect(kept).toBeLessThanOrEqual(first.rows.val + 2);
    expect(kept).toBeGreaterThan(0.95 * first.rows.val);
  },
);

test("Mortal's state_file is known for as long as only Millrace writes it", async () => {
  const { cwd, stateFile } = await mortalProject();
  await json(trainToStep(4), { cwd });
  await json(['convert', 'games', 'logs', '--val-share', 0.5, '--out', 'mixed'], { cwd });
  const left_out = await sharedRows(join(cwd, 'mixed'), [join(cwd, 'models', 'grp-shards')], CONTENT.games);
  const heldOut = async () => (await json(['eval', stateFile, '--data', 'mixed'], { cwd })).held_out;
  expect(await heldOut()).toEqual({ known: true, left_out });

  rmSync(join(cwd, 'models', 'grp-run'), { recursive: true });
  expect((await json(trainToStep(8), { cwd })).val.held_out.known).toBe(true);
  copyFileSync(PYTORCH_CHECKPOINT, stateFile);
  await json(trainToStep(12), { cwd });
  expect(await heldOut()).toEqual({ known: false, left_out });
});

test("a config's conversion does not replace other data, and names a way out that train has", async () => {
  const { cwd } = await mortalProject();
  cpSync(join(formatOne('table'), 'shards'), join(cwd, 'models', 'grp-shards'), { recursive: true });
  expect(await refusal(trainToStep(1), { cwd })).toContain('Move that folder away');
});
