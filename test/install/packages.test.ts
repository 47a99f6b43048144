// The packages as libraries in another project. The tests follow one installation, in order.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { logOf, ROOT, run } from '#support/command';
import { folderOf } from '#support/scratch';
import { simulatedVisits } from '#support/visits';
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

async function millrace(...args) {
  const { stdout, stderr } = await node('millrace.js', ...args, '--json');
  return { ...JSON.parse(stdout), stderr };
}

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
  const command =
    "import { main } from '@millrace/cli';\nprocess.exitCode = await main(process.argv.slice(2));";
  writeFileSync(join(project, 'millrace.js'), command);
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

  test('train examples/event-logs.js to the same bits though it is killed, and report it', async () => {
    const recipe = './examples/event-logs.js';
    expect(readFileSync(join(project, recipe), 'utf8').split('\n').length).toBeLessThan(60);
    folderOf({ 'visits/2025.jsonl': simulatedVisits(1000) }, project);
    await millrace('convert', recipe, 'visits');
    const train = (out) => [
      'train',
      recipe,
      '--out',
      out,
      '--steps',
      100,
      '--set',
      'train.checkpoint_every=7',
    ];
    const whole = await millrace(...train('runs/whole'));
    expect(whole.val.accuracy).toBeGreaterThan(0.85);

    const killer = [process.execPath, '--import', join(ROOT, 'test/support/kill-at.js'), 'millrace.js'];
    for (const KILL_AT of ['line:25', 'save:9', 'line:31']) {
      const { signal, stderr } = await run(train('runs/killed'), {
        command: killer,
        cwd: project,
        env: { KILL_AT },
      });
      expect(signal, stderr).toBe('SIGKILL');
    }
    const resumed = await millrace(...train('runs/killed'));
    expect(resumed.stderr).toMatch(/Resuming at step \d\d\//);
    const [ours, theirs] = [resumed, whole].map(({ weights }) => readFileSync(weights));
    expect([ours.includes('moving_variance'), ours.equals(theirs)]).toEqual([true, true]);
    expect(logOf(join(project, 'runs/killed'))).toEqual(logOf(join(project, 'runs/whole')));

    await millrace('report', 'runs/killed', '--model', recipe, '--out', 'report.html');
    expect(readFileSync(join(project, 'report.html'), 'utf8')).toMatch(
      /<th>accuracy<\/th><td>[01]\.\d+[^]*<svg/,
    );
  });

  test('train examples/table-regression.js', async () => {
    await millrace('sample', 'table', '--out', 'plants');
    await millrace('convert', 'table', 'plants', '--label', 'height_cm', '--numeric-label');
    expect((await millrace('train', './examples/table-regression.js')).val.loss).toBeLessThan(0.5);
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
