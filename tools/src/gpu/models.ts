// Twenty steps of each model on a device, beside the CPU, through the real command on its simulated sample.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { main } from '@millrace/cli';
import * as tf from '@tensorflow/tfjs';
import { beforeEachStep } from '../steps.js';

export const MODEL_TOLERANCE = 1e-3;
const [STEPS, SAVE_EVERY] = [20, 5];

/** Small enough for a software stand-in, with dropout and clipping where a model has them. */
export const MODEL_CASES: Record<string, { model: string; kind: string; count: number; settings: string[] }> =
  {
    grp: {
      model: 'grp',
      kind: 'games',
      count: 60,
      settings: ['train.batch_size=64', 'model.hidden_size=16'],
    },
    llama: {
      model: 'llama',
      kind: 'tokens',
      count: 40,
      settings: [
        'model.dim=16',
        'model.n_layers=1',
        'model.n_kv_heads=2',
        'model.max_seq_len=16',
        'model.dropout=0.1',
        'train.batch_size=4',
        'optimizer.lr=0.01',
      ],
    },
    decagon: {
      model: 'decagon',
      kind: 'graph',
      count: 2000,
      settings: ['model.widths=[8,4]', 'train.batch_size=128'],
    },
    factorisation: {
      model: 'decagon',
      kind: 'graph',
      count: 1000,
      settings: [
        'model.embedding_width=8',
        'model.loss=softmax',
        'model.decoders.targets=complex',
        'data.candidates=8',
        'train.batch_size=64',
      ],
    },
    embedding: {
      model: 'embedding',
      kind: 'pairs',
      count: 200,
      settings: ['model.hidden=[24,16]', 'train.batch_size=16'],
    },
    classifier: {
      model: 'classifier',
      kind: 'images',
      count: 80,
      settings: ['model.channels=[3,4]', 'model.hidden=[16]', 'train.batch_size=8'],
    },
  };

export interface ModelCheck {
  /** The largest difference from the CPU, over each step's loss and the final validation loss. */
  readonly error: number;
  /** How many tensors there were as a step began, after each save. */
  readonly tensors: number[];
  /** How often a step read a tensor back, or handed a kernel to the CPU. */
  readonly fallBacks: number;
}

/** Runs a command in this process, and gives its JSON. */
export async function command<Result>(...args: (string | number)[]): Promise<Result> {
  const output = { stdout: '', stderr: '' };
  const restores = (['stdout', 'stderr'] as const).map((name) => {
    const write = process[name].write.bind(process[name]);
    process[name].write = (text) => Boolean((output[name] += String(text)));
    return () => (process[name].write = write);
  });
  const status = await main([...args.map(String), '--json']).finally(() =>
    restores.forEach((restore) => restore()),
  );
  if (status !== 0) throw new Error(`millrace ${args.join(' ')} exited with ${status}:\n${output.stderr}`);
  return JSON.parse(output.stdout) as Result;
}

/** Watches the steps that `work` takes. A step is one turn of the event loop. */
async function watching<T>(work: () => Promise<T>): Promise<{ result: T } & Omit<ModelCheck, 'error'>> {
  const counts: number[] = [];
  let fallBacks = 0;
  const stop = beforeEachStep(() => {
    counts.push(tf.memory().numTensors);
    const backend = tf.backend() as tf.KernelBackend & {
      shouldExecuteOnCPU?: (...inputs: unknown[]) => boolean;
    };
    const [readSync, handsOver] = [backend.readSync.bind(backend), backend.shouldExecuteOnCPU?.bind(backend)];
    backend.readSync = (dataId) => (fallBacks++, readSync(dataId));
    backend.shouldExecuteOnCPU = (...inputs) => Boolean(handsOver?.(...inputs) && ++fallBacks);
    queueMicrotask(() =>
      ['readSync', 'shouldExecuteOnCPU'].forEach((name) => Reflect.deleteProperty(backend, name)),
    );
  });
  try {
    const result = await work();
    return { result, tensors: counts.filter((_, step) => step > 0 && step % SAVE_EVERY === 0), fallBacks };
  } finally {
    stop();
  }
}

/** Makes a case's data in `folder`. The function that it gives trains the run of that name there, and gives its losses. */
export async function prepareCase(
  name: string,
  folder: string,
): Promise<(run: string, device: string, steps?: number, ...flags: string[]) => Promise<number[]>> {
  const { model, kind, count, settings } = MODEL_CASES[name];
  const [raw, data] = [join(folder, 'raw'), join(folder, 'data')];
  await command('sample', kind, '--count', count, '--out', raw, '--threads', 1);
  await command('convert', kind, raw, '--out', data, '--threads', 1);
  const common = [
    'train.log_every=1',
    `train.val_every=${STEPS}`,
    `train.checkpoint_every=${SAVE_EVERY}`,
    'schedule.name=constant',
  ];
  const pairs = [...settings, ...common].flatMap((pair) => ['--set', pair]);
  return async (run, device, steps = STEPS, ...flags) => {
    const out = join(folder, run);
    const { val } = await command<{ val: { loss: number } }>(
      'train',
      model,
      '--data',
      data,
      '--out',
      out,
      '--steps',
      steps,
      '--device',
      device,
      ...pairs,
      ...flags,
    );
    const lines = readFileSync(join(out, 'metrics.jsonl'), 'utf8').trim().split('\n');
    return [...lines.map((line) => (JSON.parse(line) as { loss: number }).loss), val.loss];
  };
}

/** `name` is a key of `MODEL_CASES`. */
export async function checkModel(name: string, device: string): Promise<ModelCheck> {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  try {
    const train = await prepareCase(name, folder);
    const expected = await train('cpu', 'cpu');
    const { result, ...watched } = await watching(() => train('device', device));
    return { error: Math.max(...expected.map((loss, i) => Math.abs(loss - result[i]))), ...watched };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
