import { HEADER_FLAGS } from '../classifier/listing.js';
import { share, wholeNumber } from '../flag-values.js';
import { type Flag, type KindListing, type ModelListing, PREDICTIONS_FILE } from '../listing.js';

const list = (text: string): string[] => text.split(',').map((part) => part.trim());

const LAYOUT_FLAGS: Flag[] = [
  [
    '--columns <list>',
    'SOURCE,TARGET or HEAD,RELATION,TAIL, each by name or by number from 1',
    (text) => list(text).map((name) => (/^\d+$/.test(name) ? Number(name) : name)),
  ],
  ...HEADER_FLAGS,
];

const graph: KindListing = {
  name: 'graph',
  usage: {
    convert: {
      flags: [
        ['--test-share <share>', 'share set aside for testing (default: 0.1)', share],
        [
          '--min-pairs <n>',
          'drop relations with fewer pairs (default: 500 for side effects, else 0)',
          wholeNumber(0),
        ],
        ...LAYOUT_FLAGS,
        ['--node-types <list>', 'a type for each end, such as user,book, or one for both', list],
        ['--directed', "an edge list's edges have a direction"],
        ['--undirected', 'triples have no direction'],
      ],
      examples: [
        'graph snap/ --out data/polypharmacy',
        'graph kg.csv --columns x_id,relation,y_id',
        'graph shop.toml --out data/shop',
      ],
    },
  },
};

export const decagon: ModelListing = {
  name: 'decagon',
  kinds: [graph],
  presenter: () => import('./predictions.js'),
  summary: ({ bestEpoch }) => ({
    json: { best_loss: bestEpoch?.loss ?? null, best_epoch: bestEpoch?.epoch ?? null },
    text: bestEpoch
      ? `The lowest training loss was ${bestEpoch.loss.toFixed(4)}, in epoch ${bestEpoch.epoch}.`
      : 'No epoch was finished.',
  }),
  usage: {
    train: {
      examples: [
        'decagon --data data/polypharmacy --out runs/decagon',
        'decagon --data data/kg --out runs/paper --preset paper',
      ],
    },
    predict: {
      flags: [
        ['--node <id>', 'with no input, list the likeliest new links of this node'],
        ['--node-type <name>', "that node's type, where two types have its id"],
        ['--relation <name>', 'the relation to list new links of, or to score pairs under'],
        ['--top <k>', 'how many new links to list (default: 10)', wholeNumber(1, 1_000_000)],
        PREDICTIONS_FILE,
        ...LAYOUT_FLAGS,
      ],
      examples: [
        'runs/decagon pairs.csv --out scores.csv',
        "runs/decagon --relation 'atrial flutter' --top 20",
      ],
    },
    export: { examples: ['runs/decagon --format parquet --out nodes.parquet'] },
  },
};
