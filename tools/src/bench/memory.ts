// Peak resident memory of converting, training and predicting, as the data grows.
import { execFileSync, spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { converted, simulated, simulatedLogs, tokenFile, tokenShards } from './data.js';
import {
  type Args,
  type Benchmarks,
  type BenchOptions,
  BIN,
  cached,
  fresh,
  millrace,
  onlySteps,
  settings,
  WORK,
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

/** What `train` says that it needs, when it is told that there is no memory. */
function estimatedMegabytes(args: Args): number {
  const { stderr } = spawnSync(process.execPath, [BIN, 'train', ...args, '--out', fresh('run')].map(String), {
    encoding: 'utf8',
    cwd: WORK,
    env: { ...process.env, MILLRACE_MEMORY: '1e-6' },
  });
  const [, amount, unit] = /needs at least ([\d.,]+) ([MG])B/.exec(stderr) ?? [];
  if (!amount) throw new Error(`train gave no estimate: ${stderr}`);
  return Number(amount.replaceAll(',', '')) * (unit === 'G' ? 1000 : 1);
}

const sampleShards = (kind: string, count: number): string =>
  converted(`${kind}-${count}`, () => [kind, simulated(`${kind}-${count}`, kind, '--count', count)]);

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

  'predict-memory'({ threads }) {
    const run = cached('run-to-predict', (path) => millrace('train', 'grp', '--steps', 20, '--out', path));
    function predicting(input: string, name: string): number {
      const { peakMegabytes } = millrace('predict', run, input, '--out', fresh(name), '--threads', threads);
      fresh(name);
      return Math.round(peakMegabytes);
    }
    const both = (input: string): object => ({
      'Parquet MB': predicting(input, 'rewards.parquet'),
      'JSON Lines MB': predicting(input, 'rewards.jsonl'),
    });
    console.table({
      '10,000 files': both(simulatedLogs(10_000)),
      '1,000,000 short logs in a tar.gz': both(archiveOfShortLogs(1_000_000)),
      '1,000,000 short logs in a folder': both(
        simulated('short-1000000', 'games', '--count', 1e6, '--no-tiles'),
      ),
    });
  },

  /** The estimate by which `train` refuses a run must stay under what the run's steps add to its peak. */
  'step-memory'({ threads }) {
    function compare(model: string, data: string, batch: number, more: Record<string, number> = {}): object {
      const args = (rows: number): Args => [
        ...[model, '--data', data, '--device', 'cpu', '--threads', threads, ...onlySteps(2)],
        ...settings({ 'train.batch_size': rows, 'train.pieces': 1, 'train.recompute': false, ...more }),
      ];
      const [small, large] = [2, batch].map((rows) => ({
        estimated: estimatedMegabytes(args(rows)),
        measured: millrace('train', ...args(rows), '--out', fresh('run')).peakMegabytes,
      }));
      return {
        batch,
        'estimated MB': large.estimated - small.estimated,
        'measured MB': Math.round(large.measured - small.measured),
      };
    }
    console.table({
      grp: compare('grp', sampleShards('games', 5000), 50_000, {
        'model.hidden_size': 256,
        'model.num_layers': 3,
      }),
      llama: compare('llama', tokenShards(512), 200, { 'eval.windows': 1 }),
      embedding: compare('embedding', sampleShards('pairs', 20_000), 20_000),
      classifier: compare('classifier', sampleShards('images', 5000), 5000),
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
