// Users' own TensorFlow.js networks through the trainer, in turns with the same in PyTorch.
import { join } from 'node:path';
import { NETWORKS } from '../own/networks.js';
import { type Benchmarks, type BenchOptions, fresh, runJson } from './harness.js';
import { KEEPING_MEMORY, pythonCommand, ratioOf, row } from './peer.js';

const SECONDS = 3;

interface Rate {
  readonly per_second: number;
  readonly peak_mb: number;
}

function measure(name: string, { threads, turns }: BenchOptions): object {
  const script = join(import.meta.dirname, 'own-steps.js');
  const peer = (env?: NodeJS.ProcessEnv): Rate =>
    runJson<Rate>(
      ...pythonCommand('pytorch_peer.py', [name, '--threads', threads, '--seconds', SECONDS]),
      env,
    );
  const measured = Array.from({ length: turns }, () => ({
    standard: peer(),
    ours: runJson<Rate>(process.execPath, [script, name, threads, SECONDS, fresh('run')]),
    keeping: peer(KEEPING_MEMORY),
  }));
  return {
    ...row(measured.map(({ ours, standard }) => [ours.per_second, standard.per_second])),
    'with MALLOC_': ratioOf(measured.map(({ ours, keeping }) => [ours.per_second, keeping.per_second])),
    'peak MB': Math.max(...measured.map(({ ours }) => ours.peak_mb)),
    "peer's MB": Math.max(...measured.map(({ standard }) => standard.peak_mb)),
  };
}

export const ownBenchmarks: Benchmarks = Object.fromEntries(
  Object.keys(NETWORKS).map((name) => [name, (options) => console.table({ [name]: measure(name, options) })]),
);
