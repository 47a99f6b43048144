// Greedy generation in turns with transformers, from one folder of random weights in SmolLM2-135M's shape.
import { join } from 'node:path';
import { KEEPING_MEMORY, type Rate } from './best-peer.js';
import { type Args, type BenchOptions, cached, runJson } from './harness.js';
import { pythonCommand, row } from './peer.js';

const PROMPT = JSON.stringify(Array.from({ length: 16 }, (_, i) => 1000 + 37 * i));
const TOKENS = 64;
/** For trying each of the peer's options. */
const TRIAL_TOKENS = 20;

type Generated = Rate & { tokens: number[] };

export function llamaGenerate({ threads, turns, compile }: BenchOptions): void {
  const python = <Result>(...args: Args): Result =>
    runJson<Result>(...pythonCommand('generate_peer.py', args), KEEPING_MEMORY);
  const folder = cached('random-135m', (path) => python(path, '--make'));
  const job = [folder, '--prompt', PROMPT, '--tokens'];
  const { setup } = python<{ setup: object }>(
    ...job,
    TRIAL_TOKENS,
    '--threads',
    threads,
    ...(compile ? ['--compile'] : []),
  );
  const script = join(import.meta.dirname, 'generate-tokens.js');
  const ours = (storage: string): Generated =>
    runJson<Generated>(process.execPath, [script, folder, threads, PROMPT, TOKENS, storage]);
  const results = Array.from({ length: turns }, () => ({
    float32: ours('float32'),
    peer: python<Generated>(...job, TOKENS, '--setup', JSON.stringify(setup)),
    bf16: ours('bf16'),
  }));
  const [first] = results;
  const figures = (storage: 'float32' | 'bf16'): object => ({
    ...row(results.map((turn) => [turn[storage].per_second, turn.peer.per_second])),
    [`same tokens, of ${TOKENS}`]: first[storage].tokens.filter((token, i) => token === first.peer.tokens[i])
      .length,
    'peak MB': first[storage].peak_mb,
    "peer's MB": first.peer.peak_mb,
  });
  console.log(`Tokens a second. transformers is in float32, and fastest with ${JSON.stringify(setup)}.`);
  console.table({ 'llama-generate': figures('float32'), 'with our weights held in bf16': figures('bf16') });
}
