// The benchmark's workloads on simulated data that is made on the host, and the speed that each aims for.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { converted, simulated, tokenShards } from '../bench/data.js';
import { type Args, cached, settings } from '../bench/harness.js';
import { llamaArgs, WORKLOADS } from '../bench/workloads.js';

export interface Aim {
  /** The peer's name for the work. */
  readonly peer: string;
  readonly times: number;
  readonly of: 'float32' | 'best';
}

export interface Timed {
  readonly name: string;
  readonly aims: readonly Aim[];
  readonly args: () => Args;
}

/** A stand-in would take minutes over a step of the real size. */
export const IS_SMALL = process.env.MILLRACE_STAND_IN === '1';

const sampled = (kind: string, count: number, ...flags: Args): string =>
  simulated(`host-${kind}`, kind, '--count', count, ...flags);

const shardsOf = (kind: string, inputs: () => string): string =>
  converted(`host-${kind}`, () => [kind, inputs()]);

const rawGraph = (): string => sampled('graph', IS_SMALL ? 2000 : 200_000);

/** A folder for MILLRACE_DATA, with our graph under the names that the peer looks for. */
export const peerData = (): string =>
  cached('host-peer', (path) => {
    const folder = join(path, 'graphs', 'decagon-small');
    mkdirSync(folder, { recursive: true });
    for (const table of ['combo', 'ppi', 'targets'])
      symlinkSync(join(rawGraph(), `simulated-${table}.csv`), join(folder, `bio-decagon-${table}.csv`));
  });

/** Noise in MNIST's format and shape, in ten classes. */
const rawImages = (count: number): string =>
  cached('host-images', (folder) => {
    mkdirSync(folder);
    function write(name: string, axes: number[], limit: number): void {
      const header = Buffer.from(Uint32Array.of(0x0800 + axes.length, ...axes).buffer).swap32();
      const values = new Uint8Array(axes.reduce((a, b) => a * b)).map(() => Math.random() * limit);
      writeFileSync(join(folder, name), Buffer.concat([header, values]));
    }
    write('train-images-idx3-ubyte', [count, 28, 28], 256);
    write('train-labels-idx1-ubyte', [count], 10);
  });

const level = (peer: string): Aim[] => [{ peer, times: 1, of: 'float32' }];

/** `small` has the settings that a stand-in puts over the workload's own. */
const workload = (name: string, shards: () => string, small: Parameters<typeof settings>[0]): Timed => ({
  name,
  aims: level(name),
  args: () => [...WORKLOADS[name].args(shards()), ...settings(IS_SMALL ? small : {})],
});

export const GRP: Timed = {
  ...workload('grp', () => shardsOf('games', () => sampled('games', IS_SMALL ? 60 : 20_000, '--no-tiles')), {
    'train.batch_size': 64,
    'model.hidden_size': 16,
  }),
  aims: [
    { peer: 'grp', times: 10, of: 'best' },
    { peer: 'grp-tuned', times: 3, of: 'best' },
  ],
};

const LARGE_LLAMAS: readonly Timed[] = [
  { name: 'llama-tiny', aims: level('llama-tiny'), args: WORKLOADS['llama-tiny'].args },
  { name: 'llama-15m', aims: level('llama-15m'), args: () => llamaArgs(tokenShards(32_000), 'tiny', 32) },
];

export const OTHERS: readonly Timed[] = [
  workload('llama-260k', () => tokenShards(512), {
    'train.batch_size': 1,
    'model.max_seq_len': 16,
    'model.n_layers': 1,
  }),
  ...(IS_SMALL ? [] : LARGE_LLAMAS),
  workload('decagon-small', () => shardsOf('graph', rawGraph), {
    'train.batch_size': 128,
    'model.widths': '[8,4]',
  }),
  workload(
    'embedding',
    () =>
      shardsOf('pairs', () =>
        sampled('pairs', IS_SMALL ? 200 : 20_000, '--vector-width', IS_SMALL ? 16 : 512),
      ),
    { 'train.batch_size': 16, 'model.hidden': '[24,16]' },
  ),
  workload('classifier', () => shardsOf('images', () => rawImages(IS_SMALL ? 200 : 20_000)), {
    'train.batch_size': 8,
    'model.channels': '[3,4]',
    'model.hidden': '[16]',
  }),
];
