// Runs the real command, outside the test's process.
import { fork, spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect } from 'vitest';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));
export const MILLRACE = [process.execPath, join(ROOT, 'bin', 'millrace.js')];
export const NX = [join(ROOT, 'node_modules', '.bin', 'nx'), 'run'];

/** The command, with a script of this folder loaded first. */
export const withPreload = (script) => [
  MILLRACE[0],
  '--import',
  new URL(script, import.meta.url).href,
  MILLRACE[1],
];

export function start(args, { command = MILLRACE, cwd, env, detached } = {}) {
  const [program, ...words] = [...command, ...args].map(String);
  const child = spawn(program, words, {
    cwd,
    detached,
    env: { ...process.env, MORTAL_CFG: undefined, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = new Promise((resolve) =>
    child.on('close', (status, signal) => resolve({ status, signal, ...output })),
  );
  return { child, output, ended };
}

export const run = (args, options) => start(args, options).ended;

const idleHosts = [];
afterAll(() => idleHosts.splice(0).forEach((host) => host.kill()));

/** As `run`, but in a process that may have run other commands, unless the options need a new one. */
export async function runQuickly(args, { cwd = process.cwd(), ...others } = {}) {
  if (Object.keys(others).length > 0) return run(args, { cwd, ...others });
  const env = { ...process.env, MORTAL_CFG: undefined };
  const host = idleHosts.pop() ?? fork(new URL('command-host.js', import.meta.url), { env, execArgv: [] });
  const result = await new Promise((resolve, reject) => {
    host.removeAllListeners('exit').once('exit', () => reject(new Error(`${args.join(' ')} crashed.`)));
    host.once('message', resolve).send({ args: args.map(String), cwd });
  });
  idleHosts.push(host);
  return result;
}

/** The command's JSON result, with its stderr. Fails unless it succeeds. */
export async function json(args, options) {
  const { status, stdout, stderr } = await runQuickly([...args, '--json'], options);
  expect(status, stderr).toBe(0);
  return Object.defineProperty(JSON.parse(stdout), 'stderr', { value: stderr });
}

/** Fails unless the command exits 2 with a message and no stack trace. */
export async function refusal(args, options) {
  const { status, stderr } = await runQuickly(args, options);
  expect(status, stderr).toBe(2);
  expect(stderr).not.toMatch(/^\s+at .*:\d+:\d+\)?$/m);
  return stderr;
}

export const set = (settings) =>
  Object.entries(settings).flatMap(([key, value]) => ['--set', `${key}=${value}`]);

export const until = (condition) => expect.poll(condition, { interval: 10 }).toBeTruthy();

export const entriesOf = (folder) => (existsSync(folder) ? readdirSync(folder).sort() : []);

export function logOf(out) {
  const path = join(out, 'metrics.jsonl');
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [];
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

/** Simulated logs and their shards, in `folder`. */
export async function simulatedShards(folder, count, ...flags) {
  const [logs, data] = [join(folder, 'logs'), join(folder, 'shards')];
  await json(['sample', 'games', '--count', count, '--no-tiles', '--out', logs]);
  await json(['convert', 'games', logs, '--out', data, ...flags]);
  return { logs, data };
}

/** The flags for a run of GRP that goes on until it is stopped. */
export const endless = (data, out) => [
  '--data',
  data,
  '--out',
  out,
  '--threads',
  1,
  ...set({ 'train.steps': 'none', 'schedule.name': 'constant', 'train.log_every': 1 }),
];

export const savedSteps = (out) =>
  entriesOf(join(out, 'checkpoints')).map((name) => parseInt(name.slice('step-'.length)));
