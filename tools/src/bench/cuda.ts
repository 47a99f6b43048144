// Counters that stand in for a card's speed, from the stand-in driver on each workload's real shapes. None of them is
// a claim of speed.
import { dirname, join } from 'node:path';
import { moduleNames } from '@millrace/tensor/internal';
import { ARCHITECTURES, architecturesOf, assemble } from '../cuda/assembler.js';
import { installed } from '../cuda/ptx.js';
import type { Counters, KernelCounters } from '../cuda/stand-in.js';
import {
  type Args,
  type Benchmarks,
  type BenchOptions,
  fresh,
  median,
  onlySteps,
  runJson,
} from './harness.js';
import type { Steps } from './some-steps.js';
import { type Workload, WORKLOADS } from './workloads.js';

const [SAMPLED_BLOCKS, COUNTED_STEPS, MULTIPROCESSORS, SECTOR_BYTES] = [6, 2, 132, 32];
/** Kernels are listed, busiest first, until they hold this share of a step's instructions. */
const MOST_OF_THE_WORK = 0.9;

function someSteps(args: Args, [skipped, counted]: number[], env: NodeJS.ProcessEnv): Steps {
  const script = join(import.meta.dirname, 'some-steps.js');
  const run = [...args, ...onlySteps(skipped + counted + 1), '--out', fresh('run')];
  return runJson<Steps>(process.execPath, [script, skipped, counted, ...run], env);
}

const rounded = (value: number, digits = 2): number | string =>
  Number.isFinite(value) ? Number(value.toFixed(digits)) : '';
const percent = (share: number): string => `${Math.round(100 * share)}%`;

function busiest({ kernels }: Counters): Record<string, object> {
  const sorted = Object.entries(kernels).sort(([, a], [, b]) => b.warpInstructions - a.warpInstructions);
  const total = sorted.reduce((all, [, { warpInstructions }]) => all + warpInstructions, 0);
  const rowOf = (own: KernelCounters): object => ({
    work: percent(own.warpInstructions / total),
    launches: own.launches / COUNTED_STEPS,
    'blocks / 132': rounded(own.blocks / own.launches / MULTIPROCESSORS, 1),
    'bank factor': rounded(own.sharedWavefronts / own.sharedIdealWavefronts),
    'sector use': percent(own.globalBytesUsed / own.globalSectors / SECTOR_BYTES),
    'bytes / least': rounded((own.globalSectors * SECTOR_BYTES) / own.distinctBytes, 1),
  });
  let before = 0;
  const listed = sorted.filter(
    ([, { warpInstructions }]) => (before += warpInstructions) - warpInstructions < MOST_OF_THE_WORK * total,
  );
  return Object.fromEntries(listed.map(([name, own]) => [name, rowOf(own)]));
}

async function measure(name: string, workload: Workload, { threads, turns }: BenchOptions): Promise<void> {
  const standIn = { MILLRACE_CUDA_DRIVER: await installed('cuda-stand-in'), MILLRACE_STAND_IN: '1' };
  const [onCard, onCpu] = [
    [...workload.args(), '--device', 'cuda'],
    [...workload.args(), '--device', 'cpu', '--threads', threads],
  ];
  const sampling = { MILLRACE_STAND_IN_SAMPLE: String(SAMPLED_BLOCKS), MILLRACE_CUDA_POOL: '0' };
  const sampled = someSteps(onCard, [1, COUNTED_STEPS], { ...standIn, ...sampling });

  // A card takes its steps quickly, so the host's part is timed once V8 has compiled it.
  const counted = Math.max(workload.steps, 2000);
  const times = Array.from({ length: turns }, () => ({
    idle: someSteps(onCard, [counted, counted], { ...standIn, MILLRACE_STAND_IN_IDLE: '1' }),
    cpu: someSteps(onCpu, [Math.ceil(workload.steps / 3), workload.steps], {}),
  }));
  const { launches = NaN, graphLaunches = NaN, readBacks = NaN } = times[0].idle.counters ?? {};
  const shares = times.map(({ idle, cpu }) => idle.millisecondsEach / cpu.millisecondsEach);
  console.table({
    [name]: {
      'launches a step': rounded(launches / counted, 1),
      'graphs a step': rounded(graphLaunches / counted),
      'reads a step': rounded(readBacks / counted),
      'host ms': rounded(median(times.map(({ idle }) => idle.millisecondsEach))),
      'CPU step ms': rounded(median(times.map(({ cpu }) => cpu.millisecondsEach))),
      'host / CPU step': rounded(median(shares), 3),
      range: `${Math.min(...shares).toFixed(3)} to ${Math.max(...shares).toFixed(3)}`,
    },
  });
  console.table(busiest(sampled.counters as Counters));
}

async function spills(): Promise<void> {
  const ptxas = join(dirname(await installed('nvcc')), 'ptxas');
  const rows: Record<string, object> = {};
  for (const architecture of ARCHITECTURES) {
    const modules = moduleNames().filter((module) => architecturesOf(module).includes(architecture));
    const kernels = (
      await Promise.all(modules.map((module) => assemble(ptxas, module, architecture)))
    ).flat();
    rows[architecture] = {
      kernels: kernels.length,
      'most registers': Math.max(...kernels.map(({ registers }) => registers)),
      spilling:
        kernels.flatMap(({ kernel, stackBytes }) => (stackBytes > 0 ? [kernel] : [])).join(' ') || 'none',
    };
  }
  console.table(rows);
}

const each: Benchmarks = {
  ...Object.fromEntries(
    Object.entries(WORKLOADS).map(([name, workload]) => [
      `cuda-${name}`,
      (options) => measure(name, workload, options),
    ]),
  ),
  'cuda-spills': spills,
};

export const cudaBenchmarks: Benchmarks = {
  ...each,
  async cuda(options) {
    for (const benchmark of Object.values(each)) await benchmark(options);
  },
};
