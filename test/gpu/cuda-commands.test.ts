// The command on the CUDA stand-in as it poses as several cards, and as cards and drivers that fail.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { entriesOf, json, logOf, refusal, run, savedSteps, set, simulatedShards } from '#support/command.js';
import { posing } from '#support/cuda.js';
import { mpirun } from '#support/mpirun.js';
import { scratch } from '#support/scratch.js';
import { killedAt } from '#support/survives-kills.js';
import { MODEL_CASES } from '../../tools/dist/gpu/models.js';

let data;
beforeAll(async () => ({ data } = await simulatedShards(scratch(), 60)));

const SMALL = set({
  'model.hidden_size': 8,
  'train.batch_size': 48,
  'train.clip_norm': 1,
  'train.log_every': 1,
  'train.checkpoint_every': 4,
  'train.val_every': 12,
});
const train = (out, device = 'cuda') => [
  'train',
  'grp',
  '--data',
  data,
  '--out',
  out,
  '--steps',
  12,
  '--device',
  device,
  ...SMALL,
];
const filesOf = ({ weights }) =>
  ['weights', 'optimizer'].map((name) => readFileSync(join(weights, '..', `${name}.safetensors`)));

describe('a run that was broken off ends with the bits of a whole one', () => {
  let whole;
  const out = scratch();
  beforeAll(async () => (whole = await json(train(out), posing())));

  async function expectToResume(broken, pose) {
    const resumed = await json(train(broken), posing(pose));
    expect(resumed.stderr).toContain('Resuming at step');
    expect(filesOf(resumed)).toEqual(filesOf(whole));
    expect(logOf(broken)).toEqual(logOf(out));
  }

  test('after kills, with the blocks in another order and on another card each time', async () => {
    const broken = scratch();
    for (const [SEED, moment] of ['line:6', 'save:2', 'line:5'].entries()) {
      const killing = killedAt(moment);
      const { signal, stderr } = await run(train(broken), {
        ...killing,
        ...posing({ SEED: SEED + 1 }, killing.env),
      });
      expect(signal, stderr).toBe('SIGKILL');
    }
    await expectToResume(broken, { SEED: 9, CAPABILITY: '12.0' });
  });

  test('after the card is lost', async () => {
    const broken = scratch();
    expect(await refusal(train(broken), posing({ LOST_AFTER: 65 }))).toMatch(
      /The GPU was lost .* run the same command again/,
    );
    expect(savedSteps(broken)).toEqual([4]);
    await expectToResume(broken, { CAPABILITY: '9.0' });
  });

  test('after the card is full', async () => {
    const broken = scratch();
    await run(train(broken), { ...killedAt('line:6'), ...posing({}, killedAt('line:6').env) });
    const saved = entriesOf(join(broken, 'checkpoints'));
    // Room for the uploads' ring, and too little for a step.
    const message = await refusal(train(broken), posing({ MEMORY: 2 ** 24 + 100_000 }));
    expect(message).toMatch(/memory.*train\.batch_size/);
    expect(entriesOf(join(broken, 'checkpoints'))).toEqual(saved);
    await expectToResume(broken);
  });
});

test('a replayed Llama that is killed ends with the bits of one whose graph the driver refuses', async () => {
  const [folder, { kind, count, settings }] = [scratch(), MODEL_CASES.llama];
  const [raw, tokens, report] = ['raw', 'tokens', 'report.json'].map((name) => join(folder, name));
  await json(['sample', kind, '--count', count, '--out', raw]);
  await json(['convert', kind, raw, '--out', tokens]);
  const pairs = [...settings, 'model.dropout=0.1', 'train.log_every=1', 'train.checkpoint_every=4'];
  const trainInto = (out) => [
    ...['train', 'llama', '--data', tokens, '--out', join(folder, out), '--steps', 12, '--device', 'cuda'],
    ...pairs.flatMap((pair) => ['--set', pair]),
  ];
  const graphLaunches = () => JSON.parse(readFileSync(report, 'utf8')).graphLaunches;

  const ordinary = await json(trainInto('ordinary'), posing({ GRAPH_ERROR: 801, REPORT: report }));
  expect(graphLaunches()).toBe(0);
  const killing = killedAt('line:6');
  expect((await run(trainInto('killed'), { ...killing, ...posing({}, killing.env) })).signal).toBe('SIGKILL');
  const resumed = await json(trainInto('killed'), posing({ REPORT: report }));
  expect(resumed.stderr).toContain('Resuming at step');
  expect(graphLaunches()).toBeGreaterThan(0);
  expect(filesOf(resumed)).toEqual(filesOf(ordinary));
  expect(logOf(join(folder, 'killed'))).toEqual(logOf(join(folder, 'ordinary')));
});

test.each([
  ['an old driver', posing({ DRIVER: 10020 }), /too old: it has CUDA 10\.2.*driver 450/],
  [
    'an old card',
    posing({ CAPABILITY: '6.1' }),
    /compute capability 6\.1, and 7\.5 is needed.*--device webgpu/,
  ],
  ['no card', posing({ CARDS: 0 }), /finds no card.*--gpus all/],
  ['a hidden card', posing({}, { CUDA_VISIBLE_DEVICES: '3' }), /CUDA_VISIBLE_DEVICES="3"/],
  ['a card that is full already', posing({ MEMORY: 1000 }), /out of memory.*stop other programs/],
  ['a driver that was updated under the kernel', posing({ INIT_ERROR: 803 }), /different versions.*Restart/],
  [
    'no driver',
    posing({}, { MILLRACE_CUDA_DRIVER: '/no/libcuda.so.1' }),
    /driver did not load.*MILLRACE_CUDA_DRIVER/,
  ],
  ['a stand-in that was not allowed', posing({}, { MILLRACE_STAND_IN: '' }), /only a software stand-in/],
])('%s is refused with the cause and the way out', async (_, options, message) => {
  expect(await refusal(train(scratch()), options)).toMatch(message);
});

describe('of several cards', () => {
  const cardsIn = (stderr) => [...new Set(stderr.match(/(?<=Millrace stand-in )\d/g))].sort();

  test.each([
    ['cuda:2', {}, '2'],
    ['cuda', { CUDA_VISIBLE_DEVICES: '1' }, '1'],
    ['cuda:1', { CUDA_VISIBLE_DEVICES: '2,0' }, '0'],
  ])('%s with %j takes card %s', async (device, env, card) => {
    const result = await json(train(scratch(), device), posing({ CARDS: 3 }, env));
    expect([result.kernels, cardsIn(result.stderr)]).toEqual(['ptx', [card]]);
  });

  test('one that is not there is refused', async () => {
    expect(await refusal(train(scratch(), 'cuda:2'), posing({ CARDS: 2 }))).toContain(
      'the last card is cuda:1',
    );
  });

  test('two ranks take two, and reach the loss of one process on the CPU', async () => {
    const together = await json(train(scratch()), { command: mpirun(2), ...posing({ CARDS: 2 }) });
    expect(cardsIn(together.stderr)).toEqual(['0', '1']);
    expect(together.val.loss).toBeCloseTo((await json(train(scratch(), 'cpu'))).val.loss, 4);
  });
});
