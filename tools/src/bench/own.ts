// Users' own TensorFlow.js networks through the trainer, in turns with the same in PyTorch.
import { join } from 'node:path';
import { NETWORKS } from '../own/networks.js';
import { bestPeer, type Rate } from './best-peer.js';
import { type Benchmarks, type BenchOptions, fresh, runJson } from './harness.js';

const SECONDS = 3;

function measure(name: string, options: BenchOptions): object {
  const [script, peer] = [join(import.meta.dirname, 'own-steps.js'), bestPeer(name, options)];
  const ours = (): Rate =>
    runJson<Rate>(process.execPath, [script, name, options.threads, SECONDS, fresh('run')]);
  return peer.figures(Array.from({ length: options.turns }, () => [ours(), peer.run()]));
}

export const ownBenchmarks: Benchmarks = Object.fromEntries(
  Object.keys(NETWORKS).map((name) => [name, (options) => console.table({ [name]: measure(name, options) })]),
);
