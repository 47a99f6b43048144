import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sampleGames } from '@millrace/ingest';
import { lastValueFrom } from 'rxjs';
import { entriesOf, ROOT } from './command.js';
import { scratch } from './scratch.js';

/** Saved by PyTorch after 3 steps, with the sizes of the config below. */
export const PYTORCH_CHECKPOINT = join(ROOT, 'packages', 'models', 'fixtures', 'grp.pth');

/** Its GPU is one that no machine has. */
const CONFIG = `
[control]
batch_size = 9999
[env]
gamma = 1
pts = [6.0, 4.0, 2.0, 0.0]
[optim]
eps = 1.0
[grp]
state_file = 'models/grp.pth'
[grp.network]
hidden_size = 5
num_layers = 3
[grp.control]
device = 'cuda:63'
enable_cudnn_benchmark = false
tensorboard_dir = 'tb'
batch_size = 64
save_every = 4
val_steps = 2
[grp.dataset]
train_globs = ['logs/2020/**/*.json.gz']
val_globs = ['logs/2021/**/*.json.gz']
file_index = 'index.pth'
file_batch_size = 50
[grp.optim]
lr = 2e-4
`;

/** A folder as a user of Mortal has it: logs by year, and a config.toml. */
export async function mortalProject() {
  const cwd = scratch();
  writeFileSync(join(cwd, 'config.toml'), CONFIG);
  for (const [seed, count] of [
    [2020, 40],
    [2021, 20],
  ]) {
    await lastValueFrom(
      sampleGames({ out: join(cwd, 'logs', String(seed), '01'), seed, count, tiles: false }),
    );
  }
  return { cwd, stateFile: join(cwd, 'models', 'grp.pth') };
}

export const trainToStep = (steps) => [
  'train',
  'grp',
  '--config',
  'config.toml',
  '--device',
  'cpu',
  '--steps',
  steps,
];
export const backupsIn = (cwd) => entriesOf(join(cwd, 'models')).filter((name) => name.endsWith('.bak'));
