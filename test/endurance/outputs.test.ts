// What reaches files and the terminal, through the real commands.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import {
  endless,
  json,
  logOf,
  MILLRACE,
  refusal,
  run,
  savedSteps,
  simulatedShards,
  start,
  until,
} from '../support/command.js';
import { folderOf, scratch } from '../support/scratch.js';

const CLASSES = ['\x1b]0;title\x07\x1b[2Jred', 'two\nlines', '\x9b31mcsi', 'turned\u202eback'];
const cwd = folderOf({
  'rows.csv': `x,y\n${Array.from({ length: 80 }, (_, i) => `${(i * 37) % 101}.5,"${CLASSES[i % 4]}"\n`).join('')}`,
});

function expectPlain(text) {
  expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(text).not.toContain('two\nlines');
}

beforeAll(async () => {
  expectPlain(
    (await json(['convert', 'table', 'rows.csv', '--label', 'y', '--out', 'data'], { cwd })).stderr,
  );
  expectPlain(
    (await json(['train', 'classifier', '--data', 'data', '--out', 'run', '--steps', 2], { cwd })).stderr,
  );
});

test('classes reach the terminal as text, and JSON keeps them exactly', async () => {
  const args = ['predict', 'run', 'rows.csv'];
  for (const command of [args, [...args, '--json'], ['eval', 'run', '--split', 'all']]) {
    const { stdout, stderr } = await run(command, { cwd });
    expectPlain(stdout + stderr);
    expect(stdout).toContain('two\\nlines');
    if (command.includes('--json')) expect(JSON.parse(stdout).classes.sort()).toEqual(CLASSES.toSorted());
  }
});

test.each(CLASSES)('the name %j stays text in an error or a result', async (name) => {
  for (const args of [['eval', name], ['predict', 'run', name], [name], ['train', 'grp', '--steps', name]])
    expectPlain(await refusal(args, { cwd }));
  expectPlain((await json(['export', 'run', '--format', 'onnx', '--out', `${name}.onnx`], { cwd })).stderr);
});

test.each([
  [['export', 'run', '--format', 'onnx'], 'model.onnx'],
  [['report', 'run'], 'report.html'],
  [['predict', 'run', 'rows.csv'], 'classes.csv'],
])('%j replaces only its own output', async (args, own) => {
  for (const out of ['rows.csv', 'run/metrics.jsonl', 'data/manifest.json']) {
    const before = readFileSync(join(cwd, out));
    expect(await refusal([...args, '--out', out], { cwd })).toContain('Give it another name');
    expect(readFileSync(join(cwd, out))).toEqual(before);
  }
  folderOf({ [own]: 'mine' }, cwd);
  await refusal([...args, '--out', own], { cwd });
  await json([...args, '--out', own, '--replace'], { cwd });
  await json([...args, '--out', own], { cwd });
});

const inShell = (script, args) => run(args, { cwd, command: ['sh', '-c', script, 'sh', ...MILLRACE] });

test.runIf(existsSync('/dev/full'))('a result that cannot be written is an error', async () => {
  const { status, stderr } = await inShell('"$@" > /dev/full', ['eval', 'run', '--json']);
  expect([status, stderr]).toEqual([2, expect.stringContaining('standard output: the disk is full')]);
});

test('so is one that is written in part', async () => {
  const { status, stderr } = await inShell('ulimit -f 1; "$@" > help.txt', ['--help']);
  expect([status, stderr]).toEqual([2, expect.stringContaining('the limit on file size')]);
});

test('SIGUSR1 makes a single process save and stop', async () => {
  const [{ data }, out] = [await simulatedShards(scratch(), 20), scratch()];
  const { child, ended } = start(['train', 'grp', ...endless(data, out)]);
  await until(() => logOf(out).length > 0);
  child.kill('SIGUSR1');
  const { status, stderr } = await ended;
  expect([status, stderr]).toEqual([138, expect.stringContaining('Interrupted and saved')]);
  expect(savedSteps(out).at(-1)).toBe(logOf(out).at(-1).step);
});

test.each([
  ['20.18.3', 2],
  ['21.7.3', 2],
  ['22.11.0', 2],
  ['22.12.0', 0],
  ['23.0.0', 0],
])('on Node %s the command exits %d', async (version, status) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,'node',{value:'${version}'})`;
  const ended = await run(['--version'], { command: [MILLRACE[0], '--import', pretend, MILLRACE[1]] });
  expect([ended.status, ended.stderr.includes(`this is Node ${version}`)]).toEqual([status, status === 2]);
});
