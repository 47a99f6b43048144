// Rank 0 alone finds the rows that were trained on. All ranks must leave the same ones out, or refuse together.
import { join } from 'node:path';
import { logOf } from '#support/command.js';
import { inRanks } from '#support/mpirun.js';
import { scratch } from '#support/scratch.js';
import { sharedRows } from '#support/shard-rows.js';
import { expect, test } from 'vitest';

const commands = (lines) =>
  Object.fromEntries(
    Object.entries(lines).map(([name, line]) => [name, `${line} --threads 1 --json`.split(' ')]),
  );

test('two ranks validate on the rows that one process scores', async () => {
  const cwd = scratch();
  await inRanks(1, 'commands.js', commands({ sample: 'sample table --count 200 --out raw' }), { cwd });
  const convert = (seed) =>
    `convert table raw --label species --val-share 0.5 --seed ${seed} --out set${seed}`;
  const { byRank } = await inRanks(
    2,
    'commands.js',
    commands({
      set0: convert(0),
      set1: convert(1),
      first: 'train classifier --data set0 --out first --steps 5',
      tuned: 'train classifier --data set1 --out tuned --steps 5 --init first',
      again: 'train classifier --out tuned --set optimizer.lr=1',
    }),
    { cwd },
  );
  const { val } = JSON.parse(byRank[0].tuned.stdout);
  const left_out = await sharedRows(join(cwd, 'set1'), [join(cwd, 'set0')], ['numbers']);
  expect([val.held_out, left_out > 20]).toEqual([{ known: true, left_out }, true]);
  expect(logOf(join(cwd, 'tuned')).at(-1).val.loss).toBeCloseTo(val.loss, 5);
  expect(byRank.map(({ again }) => again.status)).toEqual([2, 2]);
});
