// How the program shares a machine: the time to answer --help, and what too many threads cost.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Benchmarks, BIN, fresh, median, onlySteps } from './harness.js';
import { WORKLOADS } from './workloads.js';

function help(): void {
  const milliseconds = (...args: string[]): number => {
    const start = performance.now();
    execFileSync(process.execPath, args);
    return performance.now() - start;
  };
  const turns = Array.from({ length: 15 }, () => [milliseconds(BIN, '--help'), milliseconds('--eval', '')]);
  const [ours, bare] = [0, 1].map((i) => Math.round(median(turns.map((turn) => turn[i]))));
  console.table({ 'millrace --help': { ms: ours }, 'Node alone': { ms: bare } });
}

/** The seconds until as many runs as there are cores have finished, all started at once. */
async function crowdedSeconds(name: string, runs: number, threads: number): Promise<number> {
  const { args, steps } = WORKLOADS[name];
  const command = [BIN, 'train', ...args(), ...onlySteps(steps), '--device', 'cpu', '--threads', threads];
  const start = performance.now();
  const endings = Array.from({ length: runs }, (_, i) =>
    once(
      spawn(process.execPath, [...command, '--out', fresh(`run-${i}`)].map(String), { stdio: 'ignore' }),
      'exit',
    ),
  );
  if ((await Promise.all(endings)).some(([status]) => status !== 0))
    throw new Error(`Training ${name} failed.`);
  return (performance.now() - start) / 1000;
}

export const manners: Benchmarks = {
  help,
  async crowded({ threads, turns }) {
    const rows: Record<string, object> = {};
    for (const name of ['grp', 'llama-260k']) {
      const ratios = [];
      for (let turn = 0; turn < turns; turn++)
        ratios.push(
          (await crowdedSeconds(name, threads, threads)) / (await crowdedSeconds(name, threads, 1)),
        );
      rows[name] = { 'time on all threads each / on one each': Number(median(ratios).toFixed(2)) };
    }
    console.table(rows);
  },
};
