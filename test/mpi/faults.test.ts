// Bad input and hosts that differ. One start of three ranks meets every case, so none may leave a rank behind.
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, set } from '#support/command.js';
import { inRanks } from '#support/mpirun.js';
import { scratch } from '#support/scratch.js';
import { beforeAll, describe, expect, test } from 'vitest';

describe('commands', () => {
  const [cwd, elsewhere, stale] = [scratch(), scratch(), scratch()];
  const manifestOf = (name) => JSON.parse(readFileSync(join(cwd, name, 'manifest.json'), 'utf8'));
  const training = (out, ...more) => ['train', 'grp', '--data', 'data', '--out', out, '--steps', 5, ...more];
  let byRank, before;

  beforeAll(async () => {
    const preparing = [
      ['sample', 'games', '--count', 600, '--no-tiles', '--out', 'logs'],
      ['convert', 'games', 'logs', '--out', 'data'],
      ['convert', 'games', 'logs', '--out', join(stale, 'data'), '--seed', 1],
    ];
    await inRanks(1, 'commands.js', preparing, { cwd });
    before = manifestOf('data');
    cpSync(join(cwd, 'logs'), join(cwd, 'bad'), { recursive: true });
    // The second 256 files go to rank 1.
    writeFileSync(join(cwd, 'bad', entriesOf(join(cwd, 'bad'))[300]), 'not a log');
    mkdirSync(join(cwd, 'taken', 'checkpoints'), { recursive: true });
    const commands = {
      strict: ['convert', 'games', 'bad', '--out', 'data', '--strict'],
      unseen: { args: ['convert', 'games', 'logs', '--out', 'unseen'], others: { cwd: elsewhere } },
      setting: training('setting', ...set({ 'train.batch_sise': 3 })),
      taken: training('taken'),
      diverged: training('diverged', ...set({ 'optimizer.lr': 1e30, 'optimizer.name': 'sgd' })),
      missing: { args: training('missing'), others: { cwd: elsewhere } },
      stale: { args: training('stale'), others: { cwd: stale } },
      seed: { args: training('seed'), others: { more: ['--seed', 1] } },
      sample: ['train', 'classifier', '--steps', 3],
    };
    ({ byRank } = await inRanks(3, 'commands.js', commands, { cwd }));
  });

  test.each([
    ['strict', /^Error: bad.simulated-0-0000300.* cannot be used/m],
    ['setting', /^Error: .*train.batch_sise.*train.batch_size/m],
    ['taken', /^Error: taken.checkpoints was not written by Millrace/m],
    ['diverged', /^Error: Training diverged at step/m],
    ['missing', /^Error: rank 1 on \S+: data /m],
    ['stale', /^Error: Ranks 0 and 1 differ in their data/m],
    ['seed', /^Error: Ranks 0 and 1 differ in their seed/m],
  ])('%s ends every rank with status 2 and one message', (name, message) => {
    expect(byRank.map((results) => [results[name].status, results[name].stderr])).toEqual([
      [2, expect.stringMatching(message)],
      [2, ''],
      [2, ''],
    ]);
  });

  test('a conversion that fails leaves the earlier set, and ranks that differ write no run', () => {
    expect(manifestOf('data')).toEqual(before);
    expect(['missing', 'stale', 'seed'].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
  });

  test('files that other ranks cannot see are read by rank 0', () => {
    expect(manifestOf('unseen')).toEqual(before);
  });

  test('the built-in sample is made once, and trained on by all', () => {
    expect(
      byRank.map(({ sample }) => sample.status),
      byRank[0].sample.stderr,
    ).toEqual([0, 0, 0]);
  });
});

describe('the library', () => {
  let cases;
  beforeAll(async () => {
    cases = await inRanks(3, 'library.js', {}, { transport: 'TCP' });
  });

  test('ranks exchange values, and sum arrays that need several buffers', () => {
    expect(cases.exchanged).toEqual(
      [0, 1, 2].map((rank) => ({
        all: ['', 'x', 'xx'],
        scattered: 10 * rank,
        collected: rank ? [] : [0, 1, 2],
        sums: [6, 6, 6],
        localRank: rank,
      })),
    );
  });

  test('slices count by their real samples, and all ranks start from and keep the weights of rank 0', () => {
    // One step of SGD at a rate of 0.5 on the mean squared distance lands on the mean of the labelled rows.
    expect(cases.weighted.map(({ weight }) => weight)).toEqual(Array(3).fill(expect.closeTo(4, 5)));
    expect(cases.weighted.map(({ events }) => events > 0)).toEqual([true, false, false]);
  });

  test('a parameter is updated if any rank has a gradient for it, and else not even decayed', () => {
    expect(cases.sparse).toEqual(Array(3).fill({ rare: expect.closeTo(0.25, 6), never: 1 }));
  });

  test.each(['data', 'validation'])(
    'when the %s of rank 2 fails, rank 0 saves and names the cause',
    (name) => {
      const [first, second, third] = cases[name];
      expect([first.error, second.error, third.error]).toEqual([
        expect.stringMatching(/^rank 2 on \S+: It broke\.$/),
        first.error,
        'It broke.',
      ]);
      expect(first.saved).toBe(4);
    },
  );

  test.each(['signal in a step', 'signal in a validation'])(
    'a %s of one rank stops all at one step',
    (name) => {
      expect(cases[name].map(({ steps }) => steps)).toEqual([4, 4, 4]);
      expect(cases[name][0]).toMatchObject({ saved: 4, reason: 'interrupted' });
    },
  );

  test('a model without slices is refused', () => {
    expect(cases.whole[0].error).toContain('has no slice method');
  });

  test('every rank does its share of a conversion, and a signal to one reaches rank 0', () => {
    expect(cases.spread[0]).toEqual({ order: [...Array(30).keys()], byRank: [10, 10, 10], stopped: 'Stop.' });
  });
});
