// Whether a device computes what the CPU does. The checks run in checker.js, which is started again after a check
// that throws, crashes or hangs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Kind, Verdict } from './checker.js';
import { hasTime, note, patience, report, unreached } from './progress.js';

const CHECKER = fileURLToPath(new URL('checker.js', import.meta.url));

export interface Launch {
  /** A program and its arguments, to put before Node. */
  readonly under?: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

/** The device's verdict and then each check's. A last, failing one follows if the process ends badly. */
async function* verdictsOf(args: readonly string[], { under = [], env }: Launch): AsyncGenerator<Verdict> {
  const [program, ...rest] = [...under, process.execPath, CHECKER, ...args];
  const child = spawn(program, rest, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit').catch((error: unknown) => [String(error)]);
  const lines = createInterface(child.stdout);
  function stop(): void {
    child.kill('SIGKILL');
    // A program that Node runs under may leave it alive, with the pipe open.
    lines.close();
    child.stdout.destroy();
  }
  let timer = setTimeout(stop, patience());
  for await (const line of lines) {
    if (!line.startsWith('{')) {
      console.log(line);
      continue;
    }
    clearTimeout(timer);
    timer = setTimeout(stop, patience());
    yield JSON.parse(line) as Verdict;
  }
  const [status] = (await exited) as [number | string | null];
  clearTimeout(timer);
  if (child.killed) yield { passes: false, detail: 'It ran out of time.' };
  else if (status !== 0)
    yield { passes: false, detail: `Its process ended with ${child.signalCode ?? `status ${status}`}.` };
}

/** What the device is, or why it cannot be used. */
export async function openDevice(device: string): Promise<Verdict> {
  let last: Verdict = { passes: false, detail: 'It gave no answer.' };
  for await (const verdict of verdictsOf([device], {})) last = verdict;
  return last;
}

/** Gives each verdict with its check's name, which is missing where the process as a whole failed. */
async function* check(
  device: string,
  kind: Kind,
  names: readonly string[],
  launch: Launch = {},
): AsyncGenerator<Verdict & { name?: string }> {
  const pending = [...names];
  while (pending.length > 0 && hasTime()) {
    const before = pending.length;
    let state: 'opening' | 'open' | 'broken' = 'opening';
    for await (const verdict of verdictsOf([device, kind, ...pending], launch)) {
      if (state === 'open') yield { ...verdict, name: pending.shift() };
      else if (verdict.passes) state = 'open';
      else yield verdict;
      if (verdict.threw) state = 'broken';
    }
    if (pending.length === before) return;
  }
}

/** Those that pass get one line between them, so that the end of the output has room for everything. */
export async function checkOperations(
  device: string,
  names: readonly string[],
  title = 'operations',
  launch?: Launch,
): Promise<void> {
  const label = `${device}, ${title}`;
  if (!hasTime()) return void unreached.push(label);
  const errors = [];
  let failed = false;
  for await (const { name, passes, detail, error = 0 } of check(device, 'operation', names, launch)) {
    if (passes) errors.push(error);
    else note('FAILED', name ?? label, detail);
    failed ||= !passes;
  }
  const largest = errors.length > 0 ? `, to ${Math.max(...errors).toExponential(1)}` : '';
  const passes = !failed && errors.length === names.length;
  report(label, passes, `${errors.length} of ${names.length} agree with the CPU${largest}`);
}

export async function checkModels(
  device: string,
  kind: 'model' | 'repeat',
  names: readonly string[],
): Promise<void> {
  const labelOf = (name = 'models'): string =>
    `${device}, ${name}, ${kind === 'model' ? '20 steps' : 'run twice'}`;
  const pending = new Set<string | undefined>(names);
  for await (const { name, passes, detail } of check(device, kind, names)) {
    report(labelOf(name), passes, detail);
    pending.delete(name);
  }
  if (!hasTime()) unreached.push(...Array.from(pending, (name) => labelOf(name)));
}

/** With no pool, every tensor is an allocation of its own size, so that a read past its end shows. */
export async function sanitize(device: string, names: readonly string[], isStandIn: boolean): Promise<void> {
  const env = { MILLRACE_CUDA_POOL: '0' };
  // compute-sanitizer needs NVIDIA's driver. The stand-in checks bounds and races itself.
  if (isStandIn) return checkOperations(device, names, 'operations with no pool', { env });
  const sanitizer = [...(process.env.PATH ?? '').split(delimiter), '/usr/local/cuda/bin']
    .map((folder) => join(folder, 'compute-sanitizer'))
    .find((path) => existsSync(path));
  if (!sanitizer) return note('-', 'compute-sanitizer', 'It is not on this host.');
  const flags = ['--error-exitcode', '1', '--print-limit', '3', '--show-backtrace', 'device'];
  for (const tool of ['memcheck', 'racecheck'])
    await checkOperations(device, names, `operations under ${tool}`, {
      under: [sanitizer, '--tool', tool, ...flags],
      env,
    });
}
