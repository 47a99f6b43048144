import { json, simulatedShards } from '#support/command.js';
import { inRanks } from '#support/mpirun.js';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';

test('two ranks share a sweep out, and give the table of one process', async () => {
  const { data } = await simulatedShards(scratch(), 40);
  const args = ['sweep', 'grp', '--data', data, '--steps', 3, '--vary', 'model.hidden_size=4,6,8'];
  const small = [...args, '--seeds', 1, '--threads', 1, '--out'];
  const { byRank } = await inRanks(2, 'commands.js', {
    shared: [...small, 'shared', '--json'],
    apart: { args: [...small, 'apart'], others: { cwd: scratch() } },
  });
  const [{ shared, apart }] = byRank;
  expect(JSON.parse(shared.stdout).rows).toEqual((await json([...small, scratch()])).rows);
  expect(shared.stderr.match(/(?<=\d of \d, .*)hidden_size=\d/g)).toEqual(['hidden_size=4', 'hidden_size=8']);
  expect([apart.status, apart.stderr]).toEqual([2, expect.stringContaining('all ranks share')]);
});
