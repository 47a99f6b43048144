// The matrix product beside PyTorch's, in GFLOP/s, on the models' shapes and in every transposition.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Variable } from '@tensorflow/tfjs';
import { type BenchOptions, median } from './harness.js';
import { pythonCommand, row } from './peer.js';

/** Rows, inputs and outputs of the dense layers of the converter, Llama, the classifier and GRP. */
const LAYERS = [
  '256x512x1024',
  '256x1024x2048',
  '256x2048x1024',
  '256x1024x512',
  '1024x288x768',
  '1024x288x32000',
  '4096x64x172',
  '128x3136x128',
  '512x128x128',
];
const PRODUCTS = ['x Wᵀ', 'dy W', 'dyᵀ x'];
/** The sides take turns in bursts this short, so that both meet the same machine. */
const [SECONDS, BURSTS_IN_TURN] = [0.05, 3];

function rateOf(product: () => { dispose(): void }, operations: number): number {
  const times: number[] = [];
  for (const end = performance.now() + 1000 * SECONDS; times.length < 2 || performance.now() < end;) {
    const start = performance.now();
    product().dispose();
    times.push(performance.now() - start);
  }
  return operations / median(times) / 1e6;
}

export async function matmul({ threads, turns }: BenchOptions): Promise<void> {
  const peer = spawn(...pythonCommand('matmul_peer.py', [threads, SECONDS]), {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const answers = createInterface(peer.stdout)[Symbol.asyncIterator]();
  async function peerRate(question: string): Promise<number> {
    peer.kill('SIGCONT');
    peer.stdin.write(`${question}\n`);
    const answer = await answers.next();
    // Its idle threads would spin through our turn.
    peer.kill('SIGSTOP');
    return Number(answer.value);
  }

  const [tf, { ownVariable, useDevice }] = await Promise.all([
    import('@tensorflow/tfjs'),
    import('@millrace/tensor'),
  ]);
  await useDevice({ device: 'cpu', threads });
  const noise = (...shape: number[]): Variable =>
    ownVariable(new Float32Array(shape[0] * shape[1]).map(Math.random), shape);
  const table: Record<string, object> = {};
  try {
    for (const layer of LAYERS) {
      const [rows, inputs, outputs] = layer.split('x').map(Number);
      const [x, w, dy] = [noise(rows, inputs), noise(outputs, inputs), noise(rows, outputs)];
      const products = [
        () => tf.matMul(x, w, false, true),
        () => tf.matMul(dy, w),
        () => tf.matMul(dy, x, true),
      ];
      for (const [i, product] of products.entries()) {
        product().dispose();
        const bursts: [number, number][] = [];
        while (bursts.length < turns * BURSTS_IN_TURN) {
          const theirs = await peerRate(`${rows} ${inputs} ${outputs} ${i}`);
          bursts.push([rateOf(product, 2 * rows * inputs * outputs), theirs]);
        }
        table[`${layer} ${PRODUCTS[i]}`] = row(bursts);
      }
      tf.dispose([x, w, dy]);
    }
  } finally {
    peer.kill('SIGKILL');
  }
  console.table(table);
}
