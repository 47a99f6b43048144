// Training speed: the real command on real shards, in turns with PyTorch at its defaults and at its best.
import { statSync } from 'node:fs';
import { dataShareIn } from './data-share.js';
import {
  type Benchmarks,
  type BenchOptions,
  fresh,
  median,
  millraceWith,
  onlySteps,
  runJson,
} from './harness.js';
import { KEEPING_MEMORY, machinePeak, pythonCommand, ratioOf, row } from './peer.js';
import { type Workload, WORKLOADS } from './workloads.js';

/** A step reads the weights and writes their gradients, and Adam reads four such arrays and writes three. */
const PASSES_OVER_WEIGHTS = 9;
const PEER_SECONDS = 3;

interface Peer {
  readonly per_second: number;
  readonly peak_mb: number;
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

function measure(name: string, workload: Workload, { threads, turns }: BenchOptions): Record<string, object> {
  const { alsoBeside = [], samples, steps, operations } = workload;
  const [peers, args] = [[name, ...alsoBeside], workload.args()];
  const fewerThreads = Array.from({ length: Math.ceil(Math.log2(threads)) }, (_, i) => 2 ** i);
  const peer = (form: string, count: number, env?: NodeJS.ProcessEnv): Peer =>
    runJson<Peer>(
      ...pythonCommand('pytorch_peer.py', [form, '--threads', count, '--seconds', PEER_SECONDS]),
      env,
    );
  const train = (
    ...nodeFlags: string[]
  ): ReturnType<typeof millraceWith<{ per_second: number; weights: string }>> =>
    millraceWith(nodeFlags, [
      'train',
      ...args,
      ...onlySteps(steps),
      '--out',
      fresh('run'),
      '--threads',
      threads,
      '--device',
      'cpu',
    ]);

  const measured = Array.from({ length: turns }, () => {
    const standard = peers.map((form) => peer(form, threads));
    const [ours, peak] = [train(), machinePeak(threads)];
    const bytes = (PASSES_OVER_WEIGHTS * statSync(ours.weights).size) / samples;
    return {
      standard,
      ours,
      share: ours.per_second * (operations ? operations / peak.flops : bytes / peak.bytes),
      keeping: peers.map((form) => peer(form, threads, KEEPING_MEMORY)),
      fewer: peers.map((form) => fewerThreads.map((count) => peer(form, count))),
    };
  });
  const profile = fresh('training.cpuprofile');
  train('--cpu-prof', '--cpu-prof-name', 'training.cpuprofile');

  type Turn = (typeof measured)[number];
  const beside = (pick: (turn: Turn) => Peer): [number, number][] =>
    measured.map((turn) => [turn.ours.per_second, pick(turn).per_second]);
  const rows = peers.map((form, i) => {
    const standard = beside((turn) => turn.standard[i]);
    const byThreads = [...fewerThreads.map((_, j) => beside((turn) => turn.fewer[i][j])), standard].map(
      ratioOf,
    );
    const best = Math.min(...byThreads);
    const figures = {
      ...row(standard),
      'at best threads': `${best} (${[...fewerThreads, threads][byThreads.indexOf(best)]})`,
      'with MALLOC_': ratioOf(beside((turn) => turn.keeping[i])),
      'peak MB': Math.round(Math.max(...measured.map(({ ours }) => ours.peakMegabytes))),
      "peer's MB": Math.max(...measured.map((turn) => turn.standard[i].peak_mb)),
      'of peak': `${percent(median(measured.map(({ share }) => share)))} ${operations ? 'arithmetic' : 'memory'}`,
      'data wait': percent(dataShareIn(profile)),
    };
    return [form, figures] as const;
  });
  return Object.fromEntries(rows);
}

export const trainingBenchmarks: Benchmarks = Object.fromEntries(
  Object.entries(WORKLOADS).map(([name, workload]) => [
    name,
    (options) => console.table(measure(name, workload, options)),
  ]),
);
