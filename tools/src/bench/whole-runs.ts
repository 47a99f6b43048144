// Time, memory and quality of whole runs on public data.
import { rawFashion, rawGraph } from './data.js';
import { type Args, type Benchmarks, type BenchOptions, fresh, millrace } from './harness.js';

type Metrics = Record<string, number>;

function wholeRun(converting: Args, training: Args, metrics: string[], { threads }: BenchOptions): void {
  const [data, out] = [fresh('shards'), fresh('run')];
  const commands = {
    convert: millrace('convert', ...converting, '--out', data),
    train: millrace('train', ...training, '--data', data, '--out', out, '--threads', threads),
    eval: millrace<Metrics & { baseline: Metrics }>('eval', out, '--split', 'test', '--threads', threads),
  };
  const costs = Object.entries(commands).map(([name, { seconds, peakMegabytes }]) => [
    name,
    { seconds: Math.round(seconds), 'peak MB': Math.round(peakMegabytes) },
  ]);
  const figures = metrics.map((name) => [
    name,
    { model: commands.eval[name].toFixed(4), baseline: commands.eval.baseline[name].toFixed(4) },
  ]);
  console.table(Object.fromEntries(costs));
  console.table(Object.fromEntries(figures));
}

const LINK_METRICS = ['auroc', 'auprc', 'ap50'].flatMap((name) => [name, `${name}_degree_matched`]);

export const wholeRuns: Benchmarks = {
  'side-effects': (options) => wholeRun(['graph', rawGraph('decagon')], ['decagon'], LINK_METRICS, options),
  polypharmacy: (options) =>
    wholeRun(['graph', rawGraph('decagon')], ['decagon', '--preset', 'polypharmacy'], LINK_METRICS, options),
  fashion: (options) => wholeRun(['images', rawFashion()], ['classifier'], ['accuracy'], options),
};
