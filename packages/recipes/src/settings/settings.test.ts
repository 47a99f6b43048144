import { scratchFile as file } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { grp } from '../grp/recipe.js';
import { resolveAuto } from '../grp/settings.js';
import { readConfigFile } from './config-file.js';
import { chosenLayers } from './gather.js';
import { Layers } from './layers.js';

const layersOf = async (options) => new Layers(grp.defaults, [], (await chosenLayers(grp, options)).layers);
const settingsOf = async (options) => (await layersOf(options)).parse(grp.schema);

test.each([
  ['a.toml', 'seed = 4\n[optimizer]\nlr = 1e-4 # slow\nbetas = [0.5, 0.6]\n[data]\nshuffle_seats = false\n'],
  ['a.YML', 'seed: 4\nschedule:\noptimizer:\n  lr: 1e-4\n  betas: [0.5, 0.6]\ndata.shuffle_seats: false\n'],
  [
    'a.json',
    '{"seed": 4,\n"optimizer": {"lr": 0.0001, "betas": [0.5, 0.6]}, "data": {"shuffle_seats": false}}',
  ],
  ['a.ini', 'seed=4\n[optimizer]\nlr = 1e-4 ; slow\nbetas = [0.5, 0.6]\n[data]\nshuffle_seats = False\n'],
])('%s means what --set does, however it is saved, and with its numbers in quotes', async (name, text) => {
  const expected = await settingsOf({
    seed: 4,
    set: ['optimizer.lr=1e-4', 'optimizer.betas=[0.5,0.6]', 'data.shuffle_seats=false'],
  });
  expect(expected).toMatchObject({
    seed: 4,
    optimizer: { lr: 1e-4, betas: [0.5, 0.6] },
    data: { shuffle_seats: false },
  });
  for (const saved of [
    text,
    `\ufeff${text.replaceAll('\n', '\r\n\r\n')}`,
    text.replaceAll('\n', '\r'),
    text.replaceAll(' ', '\u00a0'),
    text.replace(/1e-4|0\.\d+|\b4\b|false/gi, '"$&"'),
  ])
    expect(await settingsOf({ config: file(name, saved) })).toEqual(expected);
});

test("INI is read as Python's configparser reads it", async () => {
  const text =
    '  [Paths] ; where\nA: C#/data;1 # note\nb = \\\\host\\x: y\nc = "a # b" ; note\nd = [x]/*.jpg\n';
  expect(await readConfigFile(file('a.ini', text))).toEqual({
    paths: { a: 'C#/data;1', b: '\\\\host\\x: y', c: 'a # b', d: '[x]/*.jpg' },
  });
});

test('later layers win: preset, file, --set, flags', async () => {
  const config = file('a.toml', 'seed = 1\n[train]\nval_steps = 1\nbatch_size = 1');
  const settings = await settingsOf({
    preset: 'mortal',
    config,
    set: ['seed=2', 'train.batch_size=2_000', 'train.val_every=none'],
    seed: 3,
  });
  expect(settings).toMatchObject({
    seed: 3,
    optimizer: { lr: 1e-5 },
    train: { val_steps: 1, batch_size: 2000, val_every: undefined },
  });
});

test("auto goes back to the model's default", async () => {
  const settings = await settingsOf({ preset: 'mortal', set: ['optimizer.lr=auto', 'schedule.name=auto'] });
  expect(settings).toMatchObject({ optimizer: { lr: 3e-3 }, schedule: { name: 'cosine' } });
});

test.each([
  [{ set: ['lr=1'] }, '--set: lr is not a setting. Did you mean optimizer.lr?'],
  [{ set: ['trian.steps=1'] }, 'trian.steps is not a setting. Did you mean train.steps?'],
  [{ set: ['train.stepz=none'] }, 'Did you mean train.steps?'],
  [{ set: ['__proto__.steps=1'] }, 'is not a setting'],
  [{ set: ['optimizer.lr=0,001'] }, 'optimizer.lr cannot be "0,001": expected number'],
  [{ set: ['train.batch_size=0'] }, 'train.batch_size cannot be 0'],
  [{ set: ['optimizer.name=lion'] }, '"sgd"|"adam"|"adamw"'],
  [{ set: ['optimizer.lr=none'] }, 'optimizer.lr cannot be empty or none'],
  [{ config: file('a.ini', '[optimizer]\nlr=') }, 'a.ini: optimizer.lr cannot be empty'],
  [{ config: file('a.toml', '# nothing') }, 'holds no settings'],
  [{ config: file('a.toml', '\n[optimizer]\nname = “adam”') }, /line 3: .*name = “adam”/],
  [{ config: file('a.json', '{\n"seed": 1,\n}') }, 'a.json, line 3'],
  [{ config: file('a.yaml', 'train:\n\tsteps: 1') }, 'a.yaml, line 2: Tabs'],
  [{ config: file('a.yaml', '#'.repeat(2 ** 18 + 1)) }, 'limit of 256 KB'],
  [{ config: file('a.yaml', `a: ${'['.repeat(33)}${']'.repeat(33)}`) }, 'deeper than the limit of 32'],
  [
    { config: file('a.json', `${'{"a":'.repeat(20_000)}1${'}'.repeat(20_000)}`) },
    'deeper than the limit of 32',
  ],
  [{ config: file('a.toml', `a = ${'['.repeat(20_000)}`) }, 'deeper than the limit of 32'],
  [{ config: file('a.ini', `[${'a.'.repeat(20_000)}a]\nb=1`) }, 'deeper than the limit of 32'],
  [{ config: file('a.yaml', 'train:\n  steps: 1\ntrain:\n  epochs: 2') }, 'line 3 gives train a second time'],
  [{ config: file('a.json', '{"train": {"steps": 1},\n\t"train": {}}') }, 'line 2 gives train a second time'],
  [{ config: file('a.ini', '[train]\nsteps=1\nSteps: 2') }, 'line 3 gives steps a second time'],
  [{ config: file('a.toml', Buffer.from('[grp]\nstate_file = "café.pth"', 'latin1')) }, 'Save it as UTF-8'],
  [{ set: ['seed'] }, 'key=value'],
  [{ preset: 'toString' }, 'has the presets mortal'],
  [{ config: file('a.toml', '[train]\nsteps = ') }, 'a.toml, line 2'],
  [{ config: file('a.yaml', 'a: &x\n  b: *x') }, 'a.yaml: '],
  [{ config: file('a.toml', Buffer.from('seed = 1', 'utf16le')) }, 'Save it as UTF-8'],
  [
    { config: file('a.toml', '[grp]\nstate_file = "a"\n[grp.control]\nbatch_sise = 3') },
    'Did you mean grp.control.batch_size?',
  ],
  [{ config: file('a.toml', '[grp.optim]\nlr = 1') }, 'grp.state_file is missing'],
])('mistake %# is refused', async (options, message) => {
  await expect(settingsOf(options)).rejects.toThrow(message);
});

test('the recipe follows the amount of data, and gives way to what was set', async () => {
  async function recipe(games, options = {}) {
    const layers = await layersOf(options);
    const { train, data } = resolveAuto(layers.parse(grp.schema), games, games / 50, (key) =>
      layers.isAuto(key),
    );
    return [train.steps, data.shuffle_seats];
  }
  expect(await recipe(100)).toEqual([100, true]);
  expect(await recipe(10_000)).toEqual([5000, true]);
  expect(await recipe(1_000_000)).toEqual([60_000, false]);
  expect(await recipe(100, { steps: 7, set: ['data.shuffle_seats=false'] })).toEqual([7, false]);
  expect(await recipe(100, { set: ['train.epochs=2'] })).toEqual([undefined, true]);
  expect(await recipe(100, { set: ['train.epochs=auto'] })).toEqual([100, true]);
  expect(await recipe(100, { preset: 'mortal' })).toEqual([undefined, false]);
});
