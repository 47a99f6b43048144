// The keys that --json prints, with their types.
import { cpSync } from 'node:fs';
import { json } from '#support/command';
import { scratch } from '#support/scratch';
import { test } from 'vitest';
import { formatOne, KINDS, simulate } from './kinds.js';
import { expectPromisesKept } from './promises.js';

/** Their keys come from the data. */
const BY_NAME = /\.(loss_by_round|per_class|by_family|probabilities|skipped|assets)$/;
/** Promised by the snapshot of the settings. */
const OPAQUE = /\.settings$/;

function keysOf(value, path) {
  if (Array.isArray(value))
    return value.length > 0 ? value.flatMap((item) => keysOf(item, `${path}[]`)) : [`${path}: array`];
  const entries = typeof value === 'object' && value && !OPAQUE.test(path) ? Object.entries(value) : [];
  if (entries.length === 0) return [`${path}: ${value === null ? 'null' : typeof value}`];
  return entries.flatMap(([key, item]) => keysOf(item, `${path}.${BY_NAME.test(path) ? '*' : key}`));
}

test.each(KINDS)('the commands on $kind print the promised keys', async (entry) => {
  const { kind, model, predict = ['raw'] } = entry;
  const [cwd, fresh] = [scratch(), scratch()];
  cpSync(formatOne(kind), cwd, { recursive: true });
  const printed = await simulate(entry, fresh);
  cpSync(`${fresh}/raw`, `${cwd}/raw`, { recursive: true });
  const data = ['--data', 'shards'];
  const commands = {
    train: ['train', model, ...data, '--out', 'run', '--steps', 5, '--threads', 1],
    eval: ['eval', 'run', ...data, '--threads', 1],
    predict: ['predict', 'run', ...predict, '--threads', 1],
    export: ['export', 'run', '--format', 'safetensors', '--out', 'weights.safetensors'],
    'inspect(shards)': ['inspect', 'shards'],
    'inspect(run)': ['inspect', 'run'],
    'inspect(weights)': ['inspect', 'weights.safetensors'],
    ...(kind === 'games' && { report: ['report', 'run', '--out', 'report.html'] }),
  };
  for (const [name, args] of Object.entries(commands)) printed[name] = await json(args, { cwd });
  expectPromisesKept(
    `json-${kind}`,
    Object.entries(printed).flatMap(([name, value]) => keysOf(value, name)),
  );
});
