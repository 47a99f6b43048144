// The benchmarks' inputs, which are made once and kept.
import { appendFileSync, existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Args, cached, millrace, Missing } from './harness.js';

export const simulated = (name: string, ...args: Args): string =>
  cached(name, (path) => millrace('sample', ...args, '--out', path));

export const converted = (name: string, args: () => Args): string =>
  cached(`shards-${name}`, (path) => millrace('convert', ...args(), '--out', path));

export const simulatedLogs = (count: number): string => simulated(`logs-${count}`, 'games', '--count', count);

/** Uniform ids, as the peer has. */
export function tokenFile(millions: number, vocabulary: number): string {
  return cached(`tokens-${millions}m-${vocabulary}.bin`, (path) => {
    for (let i = 0; i < millions; i++)
      appendFileSync(path, Buffer.from(new Uint16Array(1e6).map(() => Math.random() * vocabulary).buffer));
  });
}

export const tokenShards = (vocabulary: number): string =>
  converted(`tokens-${vocabulary}`, () => ['tokens', tokenFile(2, vocabulary)]);

export function pairShards(): string {
  const vectors = (count: number, seed: number): string =>
    simulated(`vectors-${count}`, 'pairs', '--count', count, '--vector-width', 512, '--seed', seed);
  return converted('pairs', () => ['pairs', vectors(4096, 0), '--val', vectors(256, 1)]);
}

export function rawGraph(name: string): string {
  const { MILLRACE_DATA } = process.env;
  if (!MILLRACE_DATA)
    throw new Missing(`Set MILLRACE_DATA to a folder that has SNAP's tables in graphs/${name}.`);
  return join(resolve(MILLRACE_DATA), 'graphs', name);
}

export function graphShards(name: string): string {
  const raw = rawGraph(name);
  return converted(name, () => ['graph', raw]);
}

export function rawFashion(): string {
  const folder = process.env.MILLRACE_FASHION ?? '/usr/share/datasets/fashion-mnist';
  if (existsSync(folder)) return folder;
  throw new Missing(
    "Install Debian's dataset-fashion-mnist, or set MILLRACE_FASHION to a folder with its files.",
  );
}

export const fashionShards = (): string => converted('fashion', () => ['images', rawFashion()]);
