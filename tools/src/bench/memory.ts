// Peak resident memory of converting and of training, as the data grows.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { simulatedLogs, tokenFile } from './data.js';
import {
  type Args,
  type Benchmarks,
  type BenchOptions,
  cached,
  fresh,
  millrace,
  onlySteps,
} from './harness.js';
import { llamaArgs } from './workloads.js';

function archiveOfShortLogs(count: number): string {
  return cached(`short-${count}.tar.gz`, (path) => {
    const logs = fresh('short-logs');
    millrace('sample', 'games', '--count', count, '--no-tiles', '--out', logs);
    execFileSync('tar', ['-czf', path, '-C', logs, '.']);
    rmSync(logs, { recursive: true });
  });
}

function peaks(converting: Args, training: (shards: string) => Args, { threads }: BenchOptions): object {
  const shards = fresh('shards');
  const [convert, train] = [
    millrace('convert', ...converting, '--out', shards, '--threads', threads),
    millrace('train', ...training(shards), '--out', fresh('run'), '--threads', threads),
  ].map(({ peakMegabytes }) => Math.round(peakMegabytes));
  return { 'convert MB': convert, 'train MB': train };
}

export const memoryBenchmarks: Benchmarks = {
  memory(options) {
    const oneEpoch = (input: string): object =>
      peaks(['games', input], (shards) => ['grp', '--data', shards, '--set', 'train.epochs=1'], options);
    console.table({
      '10,000 files': oneEpoch(simulatedLogs(10_000)),
      '100,000 files': oneEpoch(simulatedLogs(100_000)),
      '1,000,000 short logs in a tar.gz': oneEpoch(archiveOfShortLogs(1_000_000)),
    });
  },

  'llama-memory'(options) {
    const llama = (tokens: string, preset: string, batch: number, steps: number): object =>
      peaks(
        ['tokens', tokens],
        (shards) => [...llamaArgs(shards, preset, batch), ...onlySteps(steps)],
        options,
      );
    console.table({
      'tiny, 32 x 256': llama(tokenFile(2, 32_000), 'tiny', 32, 3),
      '260k, 50 million tokens': llama(tokenFile(50, 512), '260k', 8, 100),
      '260k, 500 million tokens': llama(tokenFile(500, 512), '260k', 8, 100),
    });
  },
};
