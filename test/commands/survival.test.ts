// A short trial. test/endurance kills every model many times.
import { set, simulatedShards } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { expectToSurviveKills } from '#support/survives-kills.js';
import { test } from 'vitest';

test('GRP survives SIGKILL in a step and in a save', async () => {
  const { data } = await simulatedShards(scratch(), 300);
  const settings = set({ 'model.hidden_size': 16, 'train.val_steps': 2 });
  await expectToSurviveKills(['grp', '--data', data, ...settings], 4);
});
