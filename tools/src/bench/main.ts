// npm run bench -- [NAME...] [--threads N] [--turns N] [--compile]
// Speeds are ratios to a peer measured in turns with us, since times on a shared machine move from run to run.
import { mkdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { convert } from './convert.js';
import { cudaBenchmarks } from './cuda.js';
import { llamaGenerate } from './generate.js';
import { type Benchmarks, Missing, WORK } from './harness.js';
import { loraBenchmarks } from './lora.js';
import { manners } from './manners.js';
import { matmul } from './matmul.js';
import { memoryBenchmarks } from './memory.js';
import { ownBenchmarks } from './own.js';
import { rankBenchmarks } from './ranks.js';
import { timeToLoss } from './time-to-loss.js';
import { tokenizerBenchmarks } from './tokenizers.js';
import { trainingBenchmarks } from './training.js';
import { wholeRuns } from './whole-runs.js';

/** Those that run when none is named. */
const SPEED: Benchmarks = { ...trainingBenchmarks, ...ownBenchmarks, convert, ...manners, matmul };
const BENCHMARKS: Benchmarks = {
  ...SPEED,
  ...loraBenchmarks,
  'llama-generate': llamaGenerate,
  ...memoryBenchmarks,
  ...tokenizerBenchmarks,
  ...wholeRuns,
  ...timeToLoss,
  ...rankBenchmarks,
  ...cudaBenchmarks,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: String(availableParallelism()) },
    turns: { type: 'string', default: '3' },
    compile: { type: 'boolean', default: false },
  },
});
const options = { threads: Number(values.threads), turns: Number(values.turns), compile: values.compile };
const unknown = positionals.find((name) => !(name in BENCHMARKS));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

mkdirSync(WORK, { recursive: true });
console.log(`${cpus()[0].model}, ${options.threads} threads, Node ${process.version}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(SPEED)) {
  try {
    await BENCHMARKS[name](options);
  } catch (error) {
    if (!(error instanceof Missing)) throw error;
    console.error(`${name} was not run. ${error.message}`);
    process.exitCode = 2;
  }
}
