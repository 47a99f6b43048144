// Training speed: the real command on real shards, in turns with PyTorch at its best.
import { statSync } from 'node:fs';
import { bestPeer, type Rate } from './best-peer.js';
import { dataShareIn } from './data-share.js';
import { type Benchmarks, type BenchOptions, fresh, median, millraceWith, onlySteps } from './harness.js';
import { machinePeak } from './peer.js';
import { type Workload, WORKLOADS } from './workloads.js';

/** A step reads the weights and writes their gradients, and Adam reads four such arrays and writes three. */
const PASSES_OVER_WEIGHTS = 9;

interface Trained {
  readonly per_second: number;
  readonly weights: string;
  readonly precision: string;
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

function measure(name: string, workload: Workload, options: BenchOptions): Record<string, object> {
  const { alsoBeside = [], samples, steps, operations } = workload;
  const { threads, turns } = options;
  const args = ['train', ...workload.args(), ...onlySteps(steps), '--threads', threads, '--device', 'cpu'];
  const forms = [name, ...alsoBeside];
  const peers = forms.map((form) => bestPeer(form, options));
  function train(...nodeFlags: string[]): Rate & Trained {
    const run = millraceWith<Trained>(nodeFlags, [...args, '--out', fresh('run')]);
    return { ...run, peak_mb: run.peakMegabytes };
  }

  const measured = Array.from({ length: turns }, () => {
    const [theirs, ours, peak] = [peers.map((peer) => peer.run()), train(), machinePeak(threads)];
    const bytes = (PASSES_OVER_WEIGHTS * statSync(ours.weights).size) / samples;
    return {
      theirs,
      ours,
      share: ours.per_second * (operations ? operations / peak.flops : bytes / peak.bytes),
    };
  });
  const profile = fresh('training.cpuprofile');
  train('--cpu-prof', '--cpu-prof-name', 'training.cpuprofile');

  const rows = peers.map((peer, i) => ({
    ...peer.figures(measured.map(({ ours, theirs }) => [ours, theirs[i]])),
    precision: measured[0].ours.precision,
    'of peak': `${percent(median(measured.map(({ share }) => share)))} ${operations ? 'arithmetic' : 'memory'}`,
    'data wait': percent(dataShareIn(profile)),
  }));
  return Object.fromEntries(forms.map((form, i) => [form, rows[i]]));
}

export const trainingBenchmarks: Benchmarks = Object.fromEntries(
  Object.entries(WORKLOADS).map(([name, workload]) => [
    name,
    (options) => console.table(measure(name, workload, options)),
  ]),
);
