// What we are measured against: PyTorch, and the machine's own limits.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { type Args, cached, median, Missing, ROOT, runJson } from './harness.js';

const PEERS = join(ROOT, 'tools', 'peers');

export function pythonCommand(script: string, args: Args): [program: string, args: string[]] {
  const python = process.env.MILLRACE_PYTHON;
  if (!python) throw new Missing('For PyTorch, run: export MILLRACE_PYTHON=$(tools/setup-python.sh)');
  return [python, [join(PEERS, script), ...args.map(String)]];
}

/** Float32 operations, and bytes read from memory, in a second. */
export function machinePeak(threads: number): { flops: number; bytes: number } {
  const flags = ['-std=c++17', '-O3', '-march=native', '-ffp-contract=fast', '-pthread'];
  const program = cached('machine-peak', (path) =>
    execFileSync('c++', [...flags, join(PEERS, 'machine_peak.cc'), '-o', path]),
  );
  return runJson(program, [threads]);
}

/** Each turn is our rate and the peer's. */
export type Turns = readonly (readonly [number, number])[];

export const ratioOf = (turns: Turns): number =>
  Number(median(turns.map(([ours, peer]) => ours / peer)).toFixed(2));

/** For `console.table`. */
export function row(turns: Turns): object {
  const ratios = turns.map(([ours, peer]) => ours / peer);
  return {
    Millrace: Math.round(median(turns.map(([ours]) => ours))),
    peer: Math.round(median(turns.map(([, peer]) => peer))),
    ratio: ratioOf(turns),
    range: `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`,
  };
}
