// A small simulated sample of each kind, a small model for it, and the committed files that were made from them.
import { join } from 'node:path';
import { json } from '#support/command';

export const KINDS = [
  {
    kind: 'games',
    sample: ['--count', 40, '--no-tiles'],
    model: 'grp',
    settings: { 'model.hidden_size': 4, 'train.batch_size': 64 },
  },
  {
    kind: 'tokens',
    sample: ['--count', 20],
    model: 'llama',
    settings: {
      'model.dim': 8,
      'model.hidden_dim': 16,
      'model.n_heads': 2,
      'model.n_layers': 1,
      'model.max_seq_len': 16,
      'model.dropout': 0.1,
      'train.batch_size': 8,
    },
    predict: ['--prompt', 'the', '--max-tokens', 3],
  },
  {
    kind: 'graph',
    sample: ['--count', 400],
    convert: ['--min-pairs', 20],
    model: 'decagon',
    settings: { 'model.widths': '[4]', 'model.input_width': 2, 'train.batch_size': 512 },
    predict: ['--node', 'SIMULATED-D1', '--top', 2],
  },
  {
    kind: 'pairs',
    sample: ['--count', 100, '--vector-width', 8],
    model: 'embedding',
    settings: { 'model.hidden': '[8,8]', 'train.batch_size': 16 },
  },
  {
    kind: 'table',
    sample: ['--count', 100],
    convert: ['--label', 'species'],
    model: 'classifier',
    settings: { 'model.hidden': '[8]', 'train.batch_size': 16 },
  },
  {
    kind: 'images',
    sample: ['--count', 40],
    convert: ['--size', '8x8'],
    model: 'classifier',
    settings: { 'model.channels': '[2]', 'model.hidden': '[4]', 'train.batch_size': 8 },
  },
];

/** Holds `shards`, `run`, and the losses that version 1 gave in `expected.json`. */
export const formatOne = (kind) => join(import.meta.dirname, 'snapshot', 'format-1', kind);

export const grpWeights = join(
  formatOne('games'),
  'run',
  'checkpoints',
  'step-00000004',
  'weights.safetensors',
);

/** Writes `raw` and `out` in `cwd`, and returns what the two commands print. */
export async function simulate({ kind, sample, convert = [] }, cwd, out = 'shards') {
  return {
    sample: await json(['sample', kind, ...sample, '--out', 'raw', '--threads', 1], { cwd }),
    convert: await json(['convert', kind, 'raw', ...convert, '--out', out, '--threads', 1], { cwd }),
  };
}
