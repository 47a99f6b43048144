import { oneOf } from '../flag-values.js';
import { type Flag, type KindListing, type ModelListing, PREDICTIONS_FILE } from '../listing.js';

const PLAYERS: Flag = [
  '--players <n>',
  'the players in a game: 3 or 4 (default: 4)',
  oneOf({ 3: 3, 4: 4 }, '3 or 4'),
];

const games: KindListing = {
  name: 'games',
  usage: {
    convert: {
      flags: [PLAYERS, ['--east-only', 'keep East-only games too']],
      examples: [
        'games logs/2023.zip logs/2024 --out data/games',
        "games 'logs/2023/**/*.json.gz' --val logs/2024 --out data/games",
        'games logs/ --players 3 --out data/sanma',
      ],
    },
    sample: {
      flags: [PLAYERS, ['--no-tiles', 'write only the events that move points']],
      examples: ['games --count 1000 --out logs/simulated'],
    },
  },
};

export const grp: ModelListing = {
  name: 'grp',
  kinds: [games],
  presenter: () => import('./predictions.js'),
  usage: {
    train: {
      examples: [
        'grp --data data/games --out runs/grp',
        'grp --data data/games --out runs/wide --set model.hidden_size=128 --steps 2000',
        'grp --config config.toml',
      ],
    },
    predict: {
      flags: [PREDICTIONS_FILE],
      examples: [
        'runs/grp game.json.gz',
        'runs/grp logs/2024.zip --out rewards.parquet',
        "grp.pth game.mjlog --set 'reward.pts=[90,45,0,-135]' --json",
      ],
    },
    export: { examples: ['runs/grp --format pth --out grp.pth', 'runs/grp --format onnx --out grp.onnx'] },
  },
};
