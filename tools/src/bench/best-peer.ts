// PyTorch at its best on this machine: the fastest of its options, found by trying each once.
import { readFileSync } from 'node:fs';
import { type Args, type BenchOptions, runJson } from './harness.js';
import { pythonCommand, ratioOf, row } from './peer.js';

const SECONDS = 3;
/** With these, glibc keeps the memory that PyTorch frees, and spares it the page faults. */
export const KEEPING_MEMORY = { MALLOC_MMAP_MAX_: '0', MALLOC_TRIM_THRESHOLD_: '4000000000' };

export interface Rate {
  readonly per_second: number;
  readonly peak_mb: number;
}

interface Setup {
  readonly names: readonly string[];
  readonly args: Args;
  readonly env?: NodeJS.ProcessEnv;
}

/** Without the instructions, autocast is many times slower than float32. */
export const hasBf16 = (): boolean =>
  process.platform === 'linux' && /\b(avx512_|amx_)?bf16\b/.test(readFileSync('/proc/cpuinfo', 'utf8'));

function optionsFor({ threads, compile }: BenchOptions): Setup[] {
  const fewerThreads = Array.from({ length: Math.ceil(Math.log2(threads)) }, (_, i) => 2 ** i);
  return [
    ...(hasBf16() ? [{ names: ['bf16'], args: ['--precision', 'bf16'] }] : []),
    ...(compile ? [{ names: ['compiled'], args: ['--compile'] }] : []),
    ...fewerThreads.map((count) => ({ names: [`${count} threads`], args: ['--threads', count] })),
  ];
}

export interface Peer {
  /** One turn of the peer at its best. */
  run(): Rate;
  /** For `console.table`. Each turn is ours and the peer's. */
  figures(turns: readonly (readonly [Rate, Rate])[]): object;
}

/** The allocator's settings never slow it, so it always has them. It keeps each other option that makes it faster. */
export function bestPeer(workload: string, options: BenchOptions): Peer {
  const run = ({ args, env }: Setup): Rate =>
    runJson<Rate>(...pythonCommand('pytorch_peer.py', [workload, '--seconds', SECONDS, ...args]), env);
  let best: Setup = { names: ['MALLOC_'], args: ['--threads', options.threads], env: KEEPING_MEMORY };
  const atDefaults = run({ ...best, env: {} });
  let fastest = Math.max(atDefaults.per_second, run(best).per_second);
  for (const { names, args } of optionsFor(options)) {
    const tried = { names: [...best.names, ...names], args: [...best.args, ...args], env: best.env };
    const { per_second } = run(tried);
    if (per_second > fastest) [best, fastest] = [tried, per_second];
  }
  return {
    run: () => run(best),
    figures: (turns) => ({
      ...row(turns.map(([ours, peer]) => [ours.per_second, peer.per_second])),
      "peer's options": best.names.join(', '),
      'to its defaults': ratioOf(turns.map(([ours]) => [ours.per_second, atDefaults.per_second])),
      'peak MB': Math.round(Math.max(...turns.map(([ours]) => ours.peak_mb))),
      "peer's least MB": Math.min(atDefaults.peak_mb, ...turns.map(([, peer]) => peer.peak_mb)),
    }),
  };
}
