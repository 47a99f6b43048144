// node some-steps.js SKIPPED COUNTED ARGS...: runs `millrace train ARGS` for some steps, and prints what the counted
// ones took, from making their batches to logging them: their time, and on cuda the stand-in's counters.
import { main } from '@millrace/cli';
import { type Counters, takeCounters } from '../cuda/stand-in.js';
import { beforeEachStep } from '../steps.js';

export interface Steps {
  readonly millisecondsEach: number;
  readonly counters?: Counters;
}

const [skipped, counted] = process.argv.slice(2, 4).map(Number);
const args = process.argv.slice(4);
let start = 0;

beforeEachStep((step) => {
  if (step !== skipped && step !== skipped + counted) return;
  const millisecondsEach = (performance.now() - start) / counted;
  const steps: Steps = { millisecondsEach, counters: args.includes('cuda') ? takeCounters() : undefined };
  if (step > skipped) {
    console.log(JSON.stringify(steps));
    process.exit();
  }
  start = performance.now();
});
process.exitCode = (await main(['train', ...args])) || 1;
