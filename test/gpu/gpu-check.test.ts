// The whole check takes minutes. This guards what rots: the list of files to pack, and going on after a failure.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { json, ROOT } from '#support/command.js';
import { posing } from '#support/cuda.js';
import { scratch } from '#support/scratch.js';
import { checkModels } from '../../tools/dist/gpu-check/agreement.js';
import { projectFiles } from '../../tools/dist/gpu-check/files.js';
import { failures, setBudget } from '../../tools/dist/gpu-check/progress.js';

const { env } = posing();

it('packs all that is needed to decode images, write shards, train on cuda and open Dawn', async () => {
  const cwd = scratch();
  const files = projectFiles();
  expect(files.filter((path) => path.endsWith('koffi.node'))).toHaveLength(1);
  for (const path of files) cpSync(join(ROOT, path), join(cwd, path), { verbatimSymlinks: true });
  const options = { cwd, env, command: [process.execPath, join(cwd, 'bin', 'millrace.js')] };
  await json(['sample', 'images', '--count', 20, '--out', 'raw'], options);
  const { rows } = await json(['convert', 'images', 'raw', '--out', 'data'], options);
  expect(rows.train + rows.val + rows.test).toBe(20);
  const small = ['--set', 'model.channels=[3,4]', '--set', 'model.hidden=[16]'];
  const train = (device, steps) =>
    json(
      [
        'train',
        'classifier',
        '--data',
        'data',
        '--out',
        device,
        '--device',
        device,
        '--steps',
        steps,
        ...small,
      ],
      options,
    );
  expect(await train('cuda', 2)).toMatchObject({ kernels: 'ptx', steps: 2 });
  expect(await train('webgpu', 0)).toMatchObject({ kernels: 'wgsl' });
});

it('reports a check that throws, and goes on to the next', async () => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => (vi.unstubAllEnvs(), log.mockRestore()));
  setBudget(60);
  await checkModels('cuda', 'model', ['missing', 'embedding']);
  expect(failures).toEqual(['cuda, missing, 20 steps']);
  expect(log.mock.lastCall[0]).toMatch(/ok +cuda, embedding, 20 steps/);
});
