// How long a Llama takes to reach the validation loss that nanoGPT's CPU recipe gives in PyTorch. A rate that decays
// does its best at the end, so each side has a whole run, about as short as reaches that loss.
import { join, resolve } from 'node:path';
import { KEEPING_MEMORY } from './best-peer.js';
import { converted } from './data.js';
import { type Args, type Benchmarks, fresh, millrace, Missing, onlySteps, runJson } from './harness.js';
import { pythonCommand } from './peer.js';

const TARGET = 1.695;
const TOKENS_PER_STEP = 12 * 64;

interface Outcome {
  readonly steps: number;
  readonly inSteps: number;
  readonly loss: number;
}

function shakespeare(): string {
  const { MILLRACE_DATA } = process.env;
  if (!MILLRACE_DATA)
    throw new Missing("Set MILLRACE_DATA to a folder that has nanoGPT's bins in text/shakespeare.");
  return join(resolve(MILLRACE_DATA), 'text', 'shakespeare');
}

function ours(steps: number, flags: Args): Outcome {
  const folder = shakespeare();
  const data = converted('shakespeare', () => ['tokens', folder]);
  const { per_second, val } = millrace<{ per_second: number; val: { loss: number } }>(
    ...['train', 'llama', '--data', data, '--out', fresh('run'), ...onlySteps(steps), ...flags],
  );
  return { steps, inSteps: (steps * TOKENS_PER_STEP) / per_second, loss: val.loss };
}

function pytorch(steps: number, flags: Args): Outcome {
  const command = pythonCommand('shakespeare_peer.py', [shakespeare(), '--steps', steps, ...flags]);
  const { in_steps, loss } = runJson<{ in_steps: number; loss: number }>(...command, KEEPING_MEMORY);
  return { steps, inSteps: in_steps, loss };
}

export const timeToLoss: Benchmarks = {
  shakespeare({ threads }) {
    const machine = ['--threads', threads];
    const outcomes = {
      Millrace: ours(900, [...machine, '--device', 'cpu']),
      'PyTorch, AdamW': pytorch(2000, ['adamw', '--lr', 1e-3, ...machine]),
      'PyTorch, Muon': pytorch(900, ['muon', '--lr', 3e-3, ...machine]),
    };
    const rows = Object.entries(outcomes).map(([name, { steps, inSteps, loss }]) => [
      name,
      {
        steps,
        'seconds in steps': Number(inSteps.toFixed(1)),
        'times ours': Number((inSteps / outcomes.Millrace.inSteps).toFixed(2)),
        loss: Number(loss.toFixed(4)),
        [`reached ${TARGET}`]: Number(loss.toFixed(3)) <= TARGET,
      },
    ]);
    console.table(Object.fromEntries(rows));
  },
};
