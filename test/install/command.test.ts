// The command as a stranger gets it. The tests follow one installation, in order.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from '#support/command';
import { expectCudaToMatchCpu } from '#support/cuda';
import { longTest } from '#support/long';
import { folderOf, scratch } from '#support/scratch';
import { simulatedVisits } from '#support/visits';
import { beforeAll, describe, expect, test } from 'vitest';
import { formatOne, KINDS } from '../release/kinds.js';
import { newProject, npm, pack, straysIn, succeed } from './project.js';

const project = newProject();
const bin = join(project, 'node_modules', '.bin', 'millrace');
const kernels = join(project, 'node_modules/millrace/bundle/node_modules/@millrace/tensor/build');
const addons = () => readdirSync(kernels).filter((name) => /^(?!probe).*\.node$/.test(name));
let tarball;

async function millrace(args, { node = process.execPath, cwd = scratch(), env } = {}) {
  const { stdout, stderr } = await succeed(node, [bin, ...args, '--json'], { cwd, env });
  return { ...JSON.parse(stdout), stderr };
}

/** Resumes a committed run, and checks that it gets to the loss that it should. */
async function resume({ kind, model }, options) {
  const cwd = scratch();
  cpSync(formatOne(kind), cwd, { recursive: true });
  const args = ['train', model, '--data', 'shards', '--out', 'run', '--steps', 12];
  const result = await millrace(args, { cwd, ...options });
  expect(result.val.loss).toBeCloseTo(
    JSON.parse(readFileSync(join(cwd, 'expected.json'), 'utf8')).resumed,
    4,
  );
  return result;
}

beforeAll(async () => {
  tarball = (await pack()).millrace;
  await npm(project, 'install', '--ignore-scripts', tarball);
});

test('the tarball holds no binary, test or source map', () => {
  expect(straysIn(tarball)).toEqual([]);
});

test('with no compiler it installs, and trains on the portable kernels, and says why', async () => {
  const env = { CXX: 'no-such-compiler' };
  await succeed('npm', ['rebuild', 'millrace'], { cwd: project, env });
  const { kernels: used, stderr } = await resume(KINDS[0], { env });
  expect(used).toBe('portable');
  expect(stderr).toMatch(/there is no no-such-compiler.* slower\. Install a C\+\+17 compiler/);
});

test('the first runs with a compiler build the one variant that they need', async () => {
  const results = await Promise.all([millrace(['train', 'grp', '--steps', 20]), resume(KINDS[0])]);
  expect(results.map((result) => result.kernels)).toEqual(['native', 'native']);
  expect(results.map((result) => result.stderr).join()).toContain('Compiling the native kernels');
  expect(addons()).toHaveLength(1);
});

test('the install script builds them too', async () => {
  const built = addons();
  rmSync(join(kernels, built[0]));
  await npm(project, 'rebuild', 'millrace');
  expect(addons()).toEqual(built);
});

async function expectOwnRecipeToTrain(node) {
  const recipe = readFileSync(join(ROOT, 'examples', 'event-logs.js'));
  const cwd = folderOf({ 'events.mjs': recipe, 'visits.jsonl': simulatedVisits(500) });
  await millrace(['convert', './events.mjs', 'visits.jsonl'], { cwd, node });
  const { kernels: used, val, stderr } = await millrace(['train', './events.mjs'], { cwd, node });
  expect([used, val.accuracy > 0.85]).toEqual(['native', true]);
  expect(stderr).not.toMatch(/\(node:\d+\)/);
}

test("a user's module gets the command's packages", () => expectOwnRecipeToTrain());

test('doctor lists the devices', async () => {
  expect(await millrace(['doctor'])).toMatchObject({
    node: process.version,
    auto: 'cpu',
    devices: expect.arrayContaining([
      { device: 'cpu', status: 'ready', detail: expect.any(String), kernels: 'native' },
    ]),
  });
});

test.runIf(process.env.MILLRACE_CUDA_DRIVER)('cuda needs no nvcc, nor any other program', async () => {
  const { MILLRACE_DATA } = process.env;
  const logs = MILLRACE_DATA ? join(MILLRACE_DATA, 'mahjong', 'scoreboards.tar.gz') : join(scratch(), 'logs');
  if (!MILLRACE_DATA) await millrace(['sample', 'games', '--count', 500, '--no-tiles', '--out', logs]);
  await expectCudaToMatchCpu(millrace, logs, { PATH: scratch() });
});

describe.runIf(process.env.MILLRACE_NEWEST_NODE)('on the newest Node', () => {
  const node = process.env.MILLRACE_NEWEST_NODE;
  const NODE_WARNING = /\(node:\d+\)|Compiling/;

  test.each(KINDS)('$kind convert, and $model trains, with no warning from Node', async (entry) => {
    const { kind, sample, convert = [] } = entry;
    const cwd = scratch();
    const results = [
      await millrace(['sample', kind, ...sample, '--out', 'raw'], { node, cwd }),
      await millrace(['convert', kind, 'raw', ...convert, '--out', 'shards'], { node, cwd }),
      await resume(entry, { node }),
    ];
    expect(results[2].kernels).toBe('native');
    expect(results.map((result) => result.stderr).join()).not.toMatch(NODE_WARNING);
  });

  test("a user's module loads", () => expectOwnRecipeToTrain(node));

  test('the report is drawn', async () => {
    const out = join(scratch(), 'report.html');
    const { stderr } = await millrace(['report', join(formatOne('games'), 'run'), '--out', out], { node });
    expect(readFileSync(out, 'utf8')).toContain('<svg');
    expect(stderr).not.toMatch(NODE_WARNING);
  });
});

// It installs the last commit. With no network, the optional packages' downloads fail as behind a firewall.
longTest('a global install from git has the kernels, with no network', async () => {
  const [prefix, source] = [scratch(), `git+${pathToFileURL(ROOT)}`];
  const install = ['npm', 'install', '--global', '--offline', '--prefix', prefix, source];
  await succeed('unshare', ['--map-root-user', '--net', ...install], { cwd: prefix });
  expect(existsSync(join(prefix, 'lib/node_modules/millrace/node_modules/onnxruntime-node'))).toBe(false);
  const args = ['train', 'grp', '--steps', 20, '--json'];
  const { stdout, stderr } = await succeed(join(prefix, 'bin', 'millrace'), args, { cwd: prefix });
  expect(JSON.parse(stdout).kernels).toBe('native');
  expect(stderr).not.toContain('Compiling');
});
