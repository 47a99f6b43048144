// The packages as libraries in another project. The tests follow one installation, in order.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '#support/command';
import { beforeAll, describe, expect, test } from 'vitest';
import { formatOne, grpWeights, KINDS, simulate } from '../release/kinds.js';
import { newProject, npm, pack, straysIn, succeed } from './project.js';

const WITHOUT_TENSORFLOW = ['core', 'ingest', 'features'];
const OTHERS = readdirSync(join(ROOT, 'packages')).filter((name) => !WITHOUT_TENSORFLOW.includes(name));

const project = newProject();
const installed = (name, ...path) => join(project, 'node_modules', '@millrace', name, ...path);
const node = (...args) => succeed(process.execPath, args, { cwd: project });
let tarballs;

const install = (names) =>
  npm(
    project,
    'install',
    '--ignore-scripts',
    '--omit=optional',
    ...names.map((name) => tarballs[`@millrace/${name}`]),
  );

async function runReadme(name) {
  const [, example] = /```js\n(.*?)```/s.exec(readFileSync(installed(name, 'README.md'), 'utf8'));
  for (const ending of ['js', 'ts']) writeFileSync(join(project, `readme-${name}.${ending}`), example);
  const { stdout, stderr } = await node(`readme-${name}.js`);
  expect(stdout).toMatch(/\d/);
  expect(stdout + stderr).not.toMatch(/NaN|undefined|Compiling|slower/);
}

beforeAll(async () => {
  tarballs = await pack('--workspaces');
  await simulate(KINDS[0], project);
  cpSync(join(project, 'raw'), join(project, 'logs'), { recursive: true });
  cpSync(join(formatOne('games'), 'shards'), join(project, 'data', 'games'), { recursive: true });
  cpSync(join(ROOT, 'examples'), join(project, 'examples'), { recursive: true });
});

test('the tarballs hold no binary, test or source map', () => {
  expect(Object.values(tarballs).flatMap(straysIn)).toEqual([]);
});

describe('core, ingest and features', () => {
  beforeAll(() => install(WITHOUT_TENSORFLOW));

  test('bring no TensorFlow.js, not even as an option', () => {
    const lock = readFileSync(join(project, 'package-lock.json'), 'utf8');
    expect(lock).toContain('node_modules/onnxruntime-node');
    expect(lock).not.toContain('@tensorflow');
  });

  test.each(WITHOUT_TENSORFLOW)("run the example in %s's README", runReadme);
});

describe('all the packages', () => {
  beforeAll(async () => {
    await install(OTHERS);
    // With the checkout's object files, the install script has only to link them.
    const objects = join('build', 'objects');
    cpSync(join(ROOT, 'packages', 'tensor', objects), installed('tensor', objects), { recursive: true });
    await npm(project, 'rebuild', '@millrace/tensor');
  });

  test.each(OTHERS)("run the example in %s's README", runReadme);

  test.each([
    ['own-pipeline.js', ['data/games'], /won \d+ of \d+ games/],
    ['custom-stage.js', ['logs', 'data/solvent'], /Wrote \d+ games/],
    ['custom-model.js', ['data/games', 'runs/scoreboard', 20], /step 20: train \d/],
    ['grp-rewards.js', [grpWeights, 'logs'], /"rewards":\[\[-?\d/],
  ])('run examples/%s', async (name, args, printed) => {
    expect((await node(join('examples', name), ...args)).stdout).toMatch(printed);
  });

  test('have types that those examples pass under strict, and that refuse a wrong call', async () => {
    const wrong = "import { train } from '@millrace/train';\n// @ts-expect-error\ntrain({ out: 1 });";
    writeFileSync(join(project, 'wrong.ts'), wrong);
    const compilerOptions = {
      strict: true,
      noEmit: true,
      checkJs: true,
      module: 'nodenext',
      types: ['node'],
    };
    const config = { compilerOptions, include: ['*.ts', 'examples'] };
    writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config));
    const tsc = join(ROOT, 'node_modules', '.bin', 'tsc');
    const { stdout } = await run(['--listFiles'], { command: [tsc], cwd: project });
    expect(stdout).toContain(installed('train', 'dist', 'trainer.d.ts'));
    // Our declarations are checked too. Faults in those of other libraries are for skipLibCheck.
    expect(stdout.match(/^(?![^(]*node_modules\/(?!@millrace)).*error TS.*/gm)).toBeNull();
  });
});
