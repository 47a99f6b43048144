// Two ranks beside one, and the measurements and arithmetic of the cost model in docs/machines.md.
import { statSync } from 'node:fs';
import { graphShards, pairShards, tokenShards } from './data.js';
import {
  type Args,
  type Benchmarks,
  type BenchOptions,
  BIN,
  fresh,
  median,
  millrace,
  onlySteps,
  runJson,
  settings,
} from './harness.js';
import { row } from './peer.js';
import { llamaArgs, WORKLOADS } from './workloads.js';

interface Trained {
  readonly per_second: number;
  readonly weights: string;
}

/** In a network namespace with only loopback. */
const ISOLATED = ['-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const MPIRUN = [process.env.MILLRACE_MPIRUN ?? 'mpirun', '--allow-run-as-root', '--oversubscribe'];

const ON_ONE_CORE = ['--device', 'cpu', '--threads', 1];

const alone = (args: Args): Trained =>
  millrace<Trained>('train', ...args, ...ON_ONE_CORE, '--out', fresh('run'));

/** `script` starts the command, which it gets as its arguments, in each of two processes. */
function inTwo(script: string, args: Args): Trained {
  fresh('run');
  const command = [process.execPath, BIN, 'train', ...args, ...ON_ONE_CORE, '--json'];
  return runJson<Trained>('unshare', [
    ...ISOLATED,
    ...MPIRUN,
    '--bind-to',
    'none',
    '-np',
    2,
    'sh',
    '-c',
    script,
    'sh',
    ...command,
  ]);
}

const AS_RANKS = 'exec "$@" --out run';
const APART =
  'n=$OMPI_COMM_WORLD_RANK; [ $n = 0 ] || exec > /dev/null; MILLRACE_MPI=off exec "$@" --out run/$n';

/** Two processes that never talk, each with half the batch, show what the machine's two cores allow. */
function twoRanks({ turns }: BenchOptions): void {
  const [whole, half] = [8, 4].map((batch) => [
    ...llamaArgs(tokenShards(512), '260k', batch),
    ...onlySteps(160),
  ]);
  const rates = Array.from({ length: turns }, () => ({
    one: alone(whole).per_second,
    ranks: inTwo(AS_RANKS, whole).per_second,
    apart: 2 * inTwo(APART, half).per_second,
  }));
  const besideOne = (name: 'ranks' | 'apart'): object => row(rates.map((turn) => [turn[name], turn.one]));
  console.log('llama-260k, in tokens/s. The peer is one process with one thread.');
  console.table({ 'two ranks': besideOne('ranks'), 'two separate runs': besideOne('apart') });
}

interface Recipe {
  /** The recipe's batch, and the two that are timed. */
  readonly batch: number;
  readonly timed: readonly [number, number];
  /** What `per_second` counts in one unit of batch size. */
  readonly samplesEach?: number;
  readonly steps: number;
  readonly args: () => Args;
}

const llama = (preset: string, vocabulary: number) => (): Args => [
  ...['llama', '--preset', preset, '--data', tokenShards(vocabulary), '--set', 'eval.windows=1'],
];

const RECIPES: Record<string, Recipe> = {
  grp: { batch: 512, timed: [128, 512], steps: 2000, args: WORKLOADS.grp.args },
  'llama-260k': { batch: 128, timed: [1, 8], samplesEach: 512, steps: 30, args: llama('260k', 512) },
  'llama-tiny': { batch: 32, timed: [1, 4], samplesEach: 256, steps: 5, args: llama('tiny', 32_000) },
  decagon: {
    batch: 2 ** 18,
    timed: [2 ** 12, 2 ** 18],
    steps: 6,
    args: () => ['decagon', '--preset', 'polypharmacy', '--data', graphShards('decagon')],
  },
  embedding: { batch: 128, timed: [32, 128], steps: 40, args: () => ['embedding', '--data', pairShards()] },
  classifier: { batch: 128, timed: [32, 128], steps: 100, args: WORKLOADS.classifier.args },
};

/** Seconds on one core: what every rank repeats, and what the ranks divide. */
interface Cost {
  readonly repeated: number;
  readonly divided: number;
  readonly bytes: number;
}

/** A line through the step times at two batch sizes. */
function measure({ batch, timed, samplesEach = 1, steps, args }: Recipe, turns: number): Cost {
  const given = args();
  let bytes = 0;
  function secondsAt(size: number): number {
    const trained = alone([...given, ...onlySteps(steps), ...settings({ 'train.batch_size': size })]);
    bytes = statSync(trained.weights).size;
    return (size * samplesEach) / trained.per_second;
  }
  const times = Array.from({ length: turns }, () => timed.map(secondsAt));
  const [small, large] = [0, 1].map((i) => median(times.map((pair) => pair[i])));
  const each = (large - small) / (timed[1] - timed[0]);
  return { repeated: Math.max(0, small - each * timed[0]), divided: each * batch, bytes };
}

/** Assumed: a message's latency in seconds, the small exchanges in a step, and what counts as paying. */
const [LATENCY, EXCHANGES, LEAST_EFFICIENCY] = [25e-6, 5, 0.7];

/** The most machines that keep that efficiency, with one rank each, and their speed-up. */
function machinesThatPay(
  { repeated, divided, bytes }: Cost,
  rows: number,
  cores: number,
  gigabits: number,
): string {
  const secondsOn = (machines: number): number =>
    (repeated + divided / machines) / cores +
    (2 * (1 - 1 / machines) * 8 * bytes) / (gigabits * 1e9) +
    EXCHANGES * LATENCY * Math.ceil(Math.log2(machines));
  const speedUp = (machines: number): number => secondsOn(1) / secondsOn(machines);
  let most = 1;
  while (most < rows && speedUp(most + 1) >= LEAST_EFFICIENCY * (most + 1)) most++;
  return most > 1 ? `${most} (${speedUp(most).toFixed(1)}x)` : '1';
}

const costs =
  (names: readonly string[]) =>
  ({ turns }: BenchOptions): void => {
    const rows = names.map((name) => {
      const [{ batch }, cost] = [RECIPES[name], measure(RECIPES[name], turns)];
      const paying = [2, 16].flatMap((cores) =>
        [10, 100].map(
          (gigabits) =>
            [`${cores} cores, ${gigabits} Gbit/s`, machinesThatPay(cost, batch, cores, gigabits)] as const,
        ),
      );
      const figures = {
        'repeated ms': 1e3 * cost.repeated,
        'divided ms': 1e3 * cost.divided,
        MB: cost.bytes / 1e6,
      };
      const rounded = Object.entries(figures).map(
        ([key, value]) => [key, Number(value.toPrecision(3))] as const,
      );
      return [name, { batch, ...Object.fromEntries<string | number>([...rounded, ...paying]) }];
    });
    console.table(Object.fromEntries(rows));
  };

export const rankBenchmarks: Benchmarks = {
  ranks: twoRanks,
  'ranks-cost': costs(Object.keys(RECIPES)),
  ...Object.fromEntries(Object.keys(RECIPES).map((name) => [`ranks-cost:${name}`, costs([name])])),
};
