import { appendFileSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readWeightsFile } from '@millrace/models';
import { expect, test } from 'vitest';
import { entriesOf, json, logOf, refusal } from '../support/command.js';
import { backupsIn, mortalProject, PYTORCH_CHECKPOINT, trainToStep } from '../support/mortal-project.js';

test("Mortal's config converts, trains, logs and keeps state_file current", async () => {
  const { cwd, stateFile } = await mortalProject();
  expect(await refusal(['train', 'grp', '--config', 'config.toml'], { cwd })).toMatch(
    /"gpu:63" is not available.*--device cpu/,
  );
  const first = await json(['train', 'grp', '--device', 'cpu', '--steps', 10], {
    cwd,
    env: { MORTAL_CFG: 'config.toml' },
  });
  expect(first.stderr).toContain(
    '[control], env.gamma, [optim], grp.control.enable_cudnn_benchmark, grp.dataset.file_index',
  );
  expect(entriesOf(join(cwd, 'models'))).toEqual([
    'grp-run',
    'grp-shards',
    'grp.pth',
    'grp.pth.trained-rows',
  ]);
  expect(entriesOf(join(cwd, 'tb')).filter((name) => !name.startsWith('events'))).toEqual([
    'acc_train',
    'acc_val',
    'loss_train',
    'loss_val',
  ]);
  const log = logOf(join(cwd, 'models', 'grp-run'));
  expect([new Set(log.map(({ lr }) => lr)), log.filter(({ val }) => val).map(({ step }) => step)]).toEqual([
    new Set([2e-4]),
    [4, 8, 10],
  ]);
  expect((await json(['inspect', 'models/grp-run'], { cwd })).settings).toMatchObject({
    data: { shuffle_seats: false },
    train: { batch_size: 64, val_steps: 2 },
  });
  expect(await json(['eval', stateFile, '--data', 'models/grp-shards'], { cwd })).toEqual(first.val);

  await json(['sample', 'games', '--count', 9, '--seed', 3, '--no-tiles', '--out', 'logs/2020/new'], { cwd });
  const { stderr } = await json(trainToStep(12), { cwd });
  expect(stderr).toMatch(
    /49 train, 20 val[^]*60 files were converted before[^]*Resuming at step 10[^]*data was added/,
  );
  expect([(await readWeightsFile(stateFile)).step, backupsIn(cwd)]).toEqual([12, []]);

  // A conversion from scratch puts the added games among the others.
  rmSync(join(cwd, 'models', 'grp-shards'), { recursive: true });
  expect((await json(trainToStep(13), { cwd })).stderr).toMatch(/Resuming at step 12[^]*data was reordered/);
  rmSync(join(cwd, 'logs', '2020', 'new'), { recursive: true });
  expect(await refusal(trainToStep(14), { cwd })).toContain('training data was replaced');

  expect((await json(['predict', stateFile, 'logs/2021', '--config', 'config.toml'], { cwd })).pts).toEqual([
    6, 4, 2, 0,
  ]);
});

test('a state_file that we did not write wins, and is backed up', async () => {
  const { cwd, stateFile } = await mortalProject();
  await json(trainToStep(8), { cwd });
  copyFileSync(PYTORCH_CHECKPOINT, stateFile);
  const { stderr } = await json(trainToStep(5), { cwd });
  expect(stderr).toMatch(/Taking over from models.grp.pth at step 3[^]*earlier checkpoints were moved/);
  const { step, optimizer } = await readWeightsFile(stateFile);
  expect([
    step,
    optimizer.updates['fc.0.bias'],
    logOf(join(cwd, 'models', 'grp-run')).map((line) => line.step),
  ]).toEqual([5, 5, [1, 2, 3, 4, 5]]);
  expect(
    backupsIn(cwd).map((name) =>
      readFileSync(join(cwd, 'models', name)).equals(readFileSync(PYTORCH_CHECKPOINT)),
    ),
  ).toEqual([true]);

  rmSync(join(cwd, 'models', 'grp-run', 'checkpoints'), { recursive: true });
  expect((await json(trainToStep(6), { cwd })).stderr).toContain('at step 5');
  writeFileSync(stateFile, 'damaged');
  expect(await refusal(trainToStep(9), { cwd })).toContain('grp.pth cannot be read');
  expect(readFileSync(stateFile, 'utf8')).toBe('damaged');
});

test('a run keeps what was set on top of the config, and falls back from a damaged checkpoint', async () => {
  const { cwd } = await mortalProject();
  await json([...trainToStep(8), '--set', 'optimizer.name=adam'], { cwd });
  appendFileSync(join(cwd, 'models', 'grp-run', 'checkpoints', 'step-00000008', 'weights.safetensors'), 'x');
  const { stderr } = await json(trainToStep(9), { cwd });
  expect(stderr).toContain('Falling back to the checkpoint of step 4');
  expect(stderr).not.toMatch(/Taking over|optimizer\.name/);
  const withoutConfig = await json(['train', 'grp', '--out', 'models/grp-run', '--steps', 10], { cwd });
  expect(withoutConfig.stderr).toContain('does not keep models/grp.pth current');
  expect(await refusal([...trainToStep(1), '--out', 'new', '--init', PYTORCH_CHECKPOINT], { cwd })).toContain(
    '--init cannot apply',
  );
});

test('MORTAL_CFG leaves other runs alone', async () => {
  const { cwd } = await mortalProject();
  const options = { cwd, env: { MORTAL_CFG: 'config.toml' } };
  await json(['convert', 'games', 'logs', '--out', 'own'], options);
  await json(['train', 'grp', '--data', 'own', '--out', 'plain', '--steps', 1], options);
  expect((await json(['train', 'grp', '--out', 'plain', '--steps', 2], options)).stderr).toContain(
    'Resuming at step 1',
  );
  expect(entriesOf(join(cwd, 'models'))).toEqual([]);
});
