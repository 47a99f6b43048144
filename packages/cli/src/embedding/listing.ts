import { wholeNumber } from '../flag-values.js';
import { type Flag, type KindListing, type ModelListing, PREDICTIONS_FILE } from '../listing.js';

const columnFlag = (side: string): Flag => [
  `--${side}-column <name>`,
  `the ${side} vectors' column or array, in a file that has several`,
];

const embedderFlags = (side: string): Flag[] => [
  [`--${side}-model <onnx>`, `the ${side} embedder, for inputs that are images`],
  [`--${side}-size <size>`, "its input as 224 or WIDTHxHEIGHT (default: the model's, or 112)"],
  [`--${side}-order <order>`, "its channels, rgb or bgr (default: the scaling's)"],
  [`--${side}-scaling <name>`, 'its pixels: signed (-1 to 1; default), unit, bytes, imagenet or caffe'],
  [`--${side}-mean <numbers>`, 'taken off each channel, such as 104,117,123'],
  [`--${side}-std <numbers>`, 'what each channel is then divided by'],
  [`--${side}-output <name>`, 'which of its outputs is the vector (default: the first)'],
];

const pairs: KindListing = {
  name: 'pairs',
  usage: {
    convert: {
      flags: [
        ...['source', 'target'].map(columnFlag),
        [
          '--pair-by <column>',
          'the ids that pair the rows, or "position" (default: ids that both files have)',
        ],
        ...['source', 'target'].flatMap(embedderFlags),
        ['--jitter <copies>', 'add colour-jittered copies of each training image', wholeNumber(0, 1000)],
      ],
      examples: [
        'pairs source.npy target.npy --out data/pairs',
        'pairs photos/ --source-model a.onnx --source-scaling caffe --target-model b.onnx',
      ],
    },
    sample: {
      flags: [['--vector-width <n>', 'of the simulated vectors (default: 64)', wholeNumber(1, 65_536)]],
      examples: ['pairs --vector-width 512 --out vectors'],
    },
  },
};

export const embedding: ModelListing = {
  name: 'embedding',
  kinds: [pairs],
  presenter: () => import('./predictions.js'),
  usage: {
    train: { examples: ['embedding --data data/pairs --out runs/embedding --preset plain'] },
    predict: {
      flags: [PREDICTIONS_FILE, columnFlag('source')],
      examples: ['runs/embedding new-source.npy --out converted.npy'],
    },
    export: { examples: ['runs/embedding --format onnx --out crossface_simswap.onnx'] },
  },
};
