// Every kind and every model, by one process and by several ranks. Each start of the ranks runs all the commands.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards } from '@millrace/core';
import { entriesOf, logOf, ROOT, set } from '#support/command.js';
import { inRanks } from '#support/mpirun.js';
import { scratch } from '#support/scratch.js';
import { beforeAll, describe, expect, test } from 'vitest';

const raw = scratch();
const fixture = (name) => join(ROOT, 'packages', 'ingest', 'fixtures', name);
const [games, stories, images] = ['games', 'tokens', 'images'].map((kind) => join(raw, kind));

// Games, text and images are each enough for several tasks a rank.
const SAMPLES = {
  games: [800, '--no-tiles'],
  tokens: [1200],
  graph: [1500],
  pairs: [300, '--vector-width', 16],
  table: [300],
  images: [120],
};
const CONVERSIONS = {
  games: ['games', games, join(raw, 'again.tar')],
  tokens: ['tokens', stories, '--tokenizer', fixture('tokenizer.bin')],
  bpe: ['tokens', stories, '--tokenizer', 'bpe', '--vocab-size', 300],
  graph: ['graph', join(raw, 'graph')],
  pairs: ['pairs', join(raw, 'pairs')],
  embedded: [
    ...['pairs', images, '--jitter', 1],
    ...[
      '--source-model',
      fixture('pairs/pixels.onnx'),
      '--target-model',
      fixture('pairs/channels-last.onnx'),
    ],
  ],
  table: ['table', join(raw, 'table'), '--label', 'species'],
  images: ['images', images, '--size', 12],
  vectors: ['images', images, '--size', 12, '--backbone', fixture('backbones/map.onnx')],
};

// Batches do not divide evenly, and dropout, clipping and accumulation are on. Llama's third rank has no window.
const RUNS = {
  grp: ['grp', 'games', { 'model.hidden_size': 16, 'train.batch_size': 100, 'train.accumulate': 2 }],
  llama: [
    'llama',
    'tokens',
    {
      'model.dim': 16,
      'model.n_layers': 1,
      'model.max_seq_len': 24,
      'model.dropout': 0.2,
      'train.batch_size': 2,
      'train.val_steps': 5,
      'eval.windows': 8,
    },
  ],
  lora: [
    'llama',
    'tokens',
    { 'lora.rank': 2, 'data.window': 24, 'train.batch_size': 5, 'train.val_steps': 5, 'eval.windows': 8 },
    ['--init', 'runs/llama'],
  ],
  decagon: ['decagon', 'graph', { 'model.widths': '[8,8]', 'train.batch_size': 202, 'data.shuffle': false }],
  factorisation: [
    'decagon',
    'graph',
    {
      'model.embedding_width': 8,
      'model.loss': 'softmax',
      'model.dropout': 0.1,
      'data.candidates': 8,
      'train.batch_size': 62,
    },
  ],
  embedding: ['embedding', 'pairs', { 'model.hidden': '[24,40]', 'train.batch_size': 31 }],
  mlp: ['classifier', 'table', { 'model.hidden': '[20,12]', 'train.batch_size': 23 }],
  cnn: [
    'classifier',
    'images',
    {
      'model.channels': 4,
      'model.hidden': 10,
      'model.dropout': 0.2,
      'train.batch_size': 7,
      'data.crop': 2,
      'data.flip': true,
    },
  ],
};
const STEPS = 50;

const COMMANDS = Object.fromEntries(
  [
    ...Object.entries(CONVERSIONS).map(([name, args]) => [
      `convert ${name}`,
      'convert',
      ...args,
      '--out',
      `data/${name}`,
    ]),
    ...Object.entries(RUNS).map(([name, [model, data, settings, flags = []]]) => [
      `train ${name}`,
      ...['train', model, '--data', `data/${data}`, '--out', `runs/${name}`, '--steps', STEPS, ...flags],
      ...set({ ...settings, 'train.log_every': 1, 'train.val_every': 25 }),
    ]),
  ].map(([name, ...args]) => [name, [...args, '--threads', 1, '--json']]),
);

async function runAll(ranks, transport) {
  const cwd = scratch();
  const { byRank, libraries } = await inRanks(ranks, 'commands.js', COMMANDS, { transport, cwd });
  for (const { status, stderr } of Object.values(byRank[0])) expect(status, stderr).toBe(0);
  return { cwd, byRank, libraries };
}

let alone;
beforeAll(async () => {
  const sampling = Object.entries(SAMPLES).map(([kind, rest]) => [
    'sample',
    kind,
    '--out',
    join(raw, kind),
    '--count',
    ...rest,
  ]);
  await inRanks(1, 'commands.js', sampling);
  // Repeats and faults must be found, and listed, in the same order too.
  execFileSync('tar', ['-cf', join(raw, 'again.tar'), '-C', games, ...entriesOf(games).slice(0, 300)]);
  writeFileSync(join(games, entriesOf(games)[400]), 'not a log');
  const folder = join(images, entriesOf(images)[0]);
  cpSync(join(folder, entriesOf(folder)[0]), join(folder, 'the-same.png'));
  writeFileSync(join(folder, entriesOf(folder)[10]), 'not an image');
  alone = await runAll(1);
});

test('one process loads neither koffi nor MPI', () => {
  expect(alone.libraries.filter((path) => /koffi|libmpi/.test(path))).toEqual([]);
});

describe.each([
  [2, 'shared memory'],
  [3, 'shared memory'],
  [2, 'TCP'],
  [3, 'TCP'],
])('%i ranks over %s', (ranks, transport) => {
  let shared;
  beforeAll(async () => {
    shared = await runAll(ranks, transport);
  });

  test.each(Object.keys(CONVERSIONS))('write the very same shards of %s', async (name) => {
    const [ours, theirs] = await Promise.all(
      [shared, alone].map(({ cwd }) => openShards(join(cwd, 'data', name))),
    );
    await ours.verify();
    expect(ours.manifest).toEqual(theirs.manifest);
    const [skipped, expected] = [ours, theirs].map(({ folder }) =>
      readFileSync(join(folder, 'skipped.jsonl'), 'utf8'),
    );
    expect(skipped).toBe(expected);
  });

  test.each(Object.keys(RUNS))("give one process's losses for %s", (name) => {
    const [ours, theirs] = [shared, alone].map(({ cwd }) => logOf(join(cwd, 'runs', name)));
    expect(ours.map(({ step, epoch, lr }) => [step, epoch, lr])).toEqual(
      theirs.map(({ step, epoch, lr }) => [step, epoch, lr]),
    );
    // A run from given weights validates at step 0 too.
    const atStart = name === 'lora' ? 1 : 0;
    expect([ours.length, ours.filter(({ val }) => val).length]).toEqual([STEPS + atStart, 2 + atStart]);
    const gaps = ours.flatMap((line, i) => [
      ...(line.step > 0 ? [line.loss - theirs[i].loss] : []),
      ...Object.keys(theirs[i].val ?? {}).map((metric) => line.val[metric] - theirs[i].val[metric]),
    ]);
    expect(Math.max(...gaps.map(Math.abs))).toBeLessThan(1e-4);
  });

  test('leave the reporting to rank 0', () => {
    const [first, ...others] = shared.byRank;
    expect(shared.libraries.some((path) => path.includes('libmpi'))).toBe(true);
    expect(JSON.parse(first['train grp'].stdout)).toMatchObject({ steps: STEPS, ranks });
    expect(first['train grp'].stderr).toContain(`${ranks} ranks with device cpu`);
    const silence = Object.keys(COMMANDS).map(() => ({ status: 0, stdout: '', stderr: '' }));
    expect(others.map(Object.values)).toEqual(Array(ranks - 1).fill(silence));
    expect(entriesOf(join(shared.cwd, 'runs', 'grp', 'tensorboard'))).toHaveLength(1);
  });
});
