import { json, run, set, simulatedShards } from '#support/command.js';
import { backupsIn, mortalProject, trainToStep } from '#support/mortal-project.js';
import { scratch } from '#support/scratch.js';
import { expectToSurviveKills, killedAt } from '#support/survives-kills.js';
import { readWeightsFile } from '@millrace/models';
import { expect, test } from 'vitest';

test('GRP survives SIGKILL at any moment', async () => {
  // An epoch is 93 steps, so the kills fall on both sides of its end.
  const { data } = await simulatedShards(scratch(), 5000);
  await expectToSurviveKills([
    'grp',
    '--data',
    data,
    ...set({ 'model.hidden_size': 32, 'train.val_steps': 2 }),
  ]);
});

test('a kill at any point of a save leaves state_file readable and known as ours', async () => {
  const [broken, whole] = [await mortalProject(), await mortalProject()];
  await json(trainToStep(4), broken);
  for (let operation = 5; operation <= 11; operation++) {
    const { signal, stderr } = await run(trainToStep(60), killedAt(`save:${operation}`, { cwd: broken.cwd }));
    expect([signal, stderr]).toEqual(['SIGKILL', expect.not.stringContaining('Taking over')]);
    await readWeightsFile(broken.stateFile);
  }
  for (const { cwd } of [broken, whole]) await json(trainToStep(60), { cwd });
  expect([await readWeightsFile(broken.stateFile), backupsIn(broken.cwd)]).toEqual([
    await readWeightsFile(whole.stateFile),
    [],
  ]);
});
