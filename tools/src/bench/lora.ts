// LoRA over random weights in SmolLM2-135M's shape, at the default window and rank, in turns with PyTorch.
import { hasBf16, KEEPING_MEMORY, type Rate } from './best-peer.js';
import { tokenShards } from './data.js';
import { type Benchmarks, cached, fresh, millrace, onlySteps, runJson, settings } from './harness.js';
import { pythonCommand, row } from './peer.js';

/** A default batch is taken a window at a time too, so it needs the same memory and only takes longer. */
const [BATCH, STEPS, VOCABULARY] = [2, 2, 49_152];

export const loraBenchmarks: Benchmarks = {
  'llama-lora'({ threads, turns }) {
    const base = cached('smollm2-135m-bf16', (path) =>
      runJson(...pythonCommand('lora_peer.py', [path, '--write'])),
    );
    const args = [
      ...['train', 'llama', '--data', tokenShards(VOCABULARY), '--init', base, '--lora', ...onlySteps(STEPS)],
      ...settings({ 'train.batch_size': BATCH, 'eval.windows': 1 }),
      ...['--threads', threads, '--device', 'cpu'],
    ];
    function peer(type: string): Rate & { type: string } {
      const own = [base, '--threads', threads, '--batch', BATCH, '--steps', STEPS, '--base', type];
      return { ...runJson<Rate>(...pythonCommand('lora_peer.py', own), KEEPING_MEMORY), type };
    }
    const measured = Array.from({ length: turns }, () => ({
      ours: millrace<Rate>(...args, '--out', fresh('run')),
      theirs: ['float32', ...(hasBf16() ? ['bfloat16'] : [])]
        .map(peer)
        .reduce((best, other) => (other.per_second > best.per_second ? other : best)),
    }));
    console.table({
      'llama-lora': {
        ...row(measured.map(({ ours, theirs }) => [ours.per_second, theirs.per_second])),
        "peer's base": measured[0].theirs.type,
        'peak MB': Math.round(Math.max(...measured.map(({ ours }) => ours.peakMegabytes))),
        "peer's MB": Math.min(...measured.map(({ theirs }) => theirs.peak_mb)),
      },
    });
  },
};
