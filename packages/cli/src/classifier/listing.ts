import { imageSize, oneOf } from '../flag-values.js';
import { type Flag, type KindListing, type ModelListing, PREDICTIONS_FILE } from '../listing.js';

export const HEADER_FLAGS: Flag[] = [
  ['--header', 'the table has a header (default: judged from its first rows)'],
  ['--no-header', 'the table has none'],
];

const LABEL_FLAG: Flag = [
  '--label <column>',
  'the column of classes: its name, or its index from 0 (-1 is the last)',
];

const READING_FLAGS: Flag[] = [
  ...HEADER_FLAGS,
  [
    '--decimal <mark>',
    'point or comma, where a number such as 1,234 leaves doubt',
    oneOf({ point: '.', comma: ',', '.': '.', ',': ',' }, 'point or comma'),
  ],
  [
    '--dates <order>',
    'dmy or mdy, where a date such as 3/4/2024 leaves doubt',
    oneOf({ dmy: 'dmy', mdy: 'mdy' }, 'dmy or mdy'),
  ],
];

const table: KindListing = {
  name: 'table',
  usage: {
    convert: {
      flags: [
        LABEL_FLAG,
        ['--numeric-label', 'the label is a number to predict, for a recipe of your own'],
        ['--keep <column...>', 'columns to read though they look like ids or a copy of the label'],
        ['--ignore <column...>', 'columns to leave out'],
        ['--text <column...>', 'columns whose numbers are codes for categories or classes'],
        [
          '--missing <text...>',
          'what stands for a missing value (default: NA, N/A, NaN, null, ? and the like)',
        ],
        ['--group <column>', 'keep the rows of each value, such as a patient, in one split'],
        ['--time <column>', 'hold out the latest rows by this column of dates or numbers'],
        ...READING_FLAGS,
      ],
      examples: ['table penguins.csv --label species --out data/penguins'],
    },
  },
};

const images: KindListing = {
  name: 'images',
  usage: {
    convert: {
      flags: [
        [
          '--size <pixels>',
          'a side, or WIDTHxHEIGHT (default: as the images, 64 at most, or as the backbone)',
          imageSize,
        ],
        [
          '--channels <n>',
          '1 for grey or 3 for colour (default: as the images)',
          oneOf({ 1: 1, 3: 3 }, '1 or 3'),
        ],
        LABEL_FLAG,
        ['--class-folders', 'the folders are the classes, whatever a table beside them says'],
        ['--backbone <onnx>', 'a pretrained network: its vector for each image is stored, not the pixels'],
        ['--backbone-scaling <name>', 'its pixels: imagenet, signed, unit, caffe or bytes (default: probed)'],
        ['--backbone-order <order>', "its channels, rgb or bgr (default: the scaling's)"],
        ['--backbone-mean <numbers>', 'taken off each channel, such as 104,117,123'],
        ['--backbone-std <numbers>', 'what each channel is then divided by'],
        ['--backbone-output <name>', 'the output or inner value to take (default: the first output)'],
      ],
      examples: [
        'images photos.zip --out data/photos',
        'images photos/ --backbone resnet18.onnx --out data/photos',
      ],
    },
    sample: { examples: ['images --out shapes'] },
  },
};

export const classifier: ModelListing = {
  name: 'classifier',
  kinds: [table, images],
  presenter: () => import('./predictions.js'),
  usage: {
    train: { examples: ['classifier --data data/penguins --out runs/penguins'] },
    predict: {
      flags: [
        PREDICTIONS_FILE,
        ['--id <column>', "the column that names a row (default: the training table's)"],
        ...READING_FLAGS,
      ],
      examples: ['runs/penguins new-birds.csv --out species.csv'],
    },
    export: { examples: ['runs/penguins --format onnx --out penguins.onnx'] },
  },
};
