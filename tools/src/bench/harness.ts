import { spawnSync } from 'node:child_process';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
export const BIN = join(ROOT, 'bin', 'millrace.js');
/** Simulated inputs are kept here between runs. */
export const WORK = join(ROOT, '.cache', 'bench');

export interface BenchOptions {
  readonly threads: number;
  readonly turns: number;
  /** Whether PyTorch also tries `torch.compile`, which takes a minute or more for each workload. */
  readonly compile: boolean;
}

/** By the name that selects each on the command line. */
export type Benchmarks = Record<string, (options: BenchOptions) => void | Promise<void>>;

export type Args = readonly (string | number)[];

/** Something that a benchmark needs is not on this machine. */
export class Missing extends Error {}

export const settings = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).flatMap(([key, value]) => ['--set', `${key}=${value}`]);

/** Validating and saving are not timed, so they come once, at the end, and are kept short. */
export const onlySteps = (steps: number): Args => [
  ...['--steps', steps],
  ...settings({ 'train.val_every': steps, 'train.checkpoint_every': steps, 'train.val_steps': 1 }),
];

/** Runs a program that prints one JSON object, and times it from start to exit. */
export function runJson<Result>(
  program: string,
  args: Args,
  env: NodeJS.ProcessEnv = {},
): Result & { seconds: number; stderr: string } {
  const start = performance.now();
  const { status, stdout, stderr, error } = spawnSync(program, args.map(String), {
    encoding: 'utf8',
    cwd: WORK,
    env: { ...process.env, ...env },
    maxBuffer: Infinity,
  });
  const seconds = (performance.now() - start) / 1000;
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${error?.message ?? stderr}`);
  return { ...(JSON.parse(stdout) as Result), seconds, stderr };
}

const REPORT_PEAK = `data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))`;

type Measured<Result> = Result & { seconds: number; peakMegabytes: number };

export function millraceWith<Result>(nodeFlags: Args, args: Args): Measured<Result> {
  const result = runJson<Result>(process.execPath, [
    '--import',
    REPORT_PEAK,
    ...nodeFlags,
    BIN,
    ...args,
    '--json',
  ]);
  return { ...result, peakMegabytes: (Number(/peak (\d+)\s*$/.exec(result.stderr)?.[1]) * 1024) / 1e6 };
}

export const millrace = <Result>(...args: Args): Measured<Result> => millraceWith([], args);

/** A path in the work folder with nothing at it. */
export function fresh(name: string): string {
  rmSync(join(WORK, name), { recursive: true, force: true });
  return join(WORK, name);
}

/** A path in the work folder, made by `make` unless an earlier run finished making it. */
export function cached(name: string, make: (path: string) => unknown): string {
  const path = join(WORK, name);
  if (!existsSync(path)) {
    console.log(`Making ${name} ...`);
    make(fresh(`partial-${name}`));
    renameSync(join(WORK, `partial-${name}`), path);
  }
  return path;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
