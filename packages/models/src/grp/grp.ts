// Mortal's global reward predictor: a GRU over the scoreboards so far, and a head over all its layers' states
// that gives logits for the finishing orders. Names and shapes are those of its PyTorch state_dict.
// N rounds, H hidden size, L layers.
import { ORDERS_OF, type PackedBatch, type Players, UserError } from '@millrace/core';
import {
  DEFAULT_PLAYERS,
  PLAYERS_IN_WORDS,
  playersInRow,
  roundWidth,
  slicePacked,
} from '@millrace/core/internal';
import type { GruLayer } from '@millrace/tensor';
import { gruLogits, type GruNetwork, gruScores } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { initialParameters, uniform } from '../initial.js';
import type { Model, Scores } from '../model.js';
import { isUnchanged } from '../unchanged.js';
import { type Weights, withWeights } from '../weights.js';

export interface GrpConfig {
  readonly hiddenSize: number;
  readonly layers: number;
  readonly players: Players;
}

export const DEFAULT_GRP: GrpConfig = { hiddenSize: 64, layers: 2, players: DEFAULT_PLAYERS };

/** Each parameter's shape and the fan-in that bounds its initial values, in PyTorch's order. */
export function grpLayout({
  hiddenSize,
  layers,
  players,
}: GrpConfig): Map<string, { shape: number[]; fanIn: number }> {
  const [gates, width] = [3 * hiddenSize, hiddenSize * layers];
  const layout = new Map<string, { shape: number[]; fanIn: number }>();
  for (let layer = 0; layer < layers; layer++) {
    const inputs = layer === 0 ? roundWidth(players) : hiddenSize;
    const shapes = {
      weight_ih: [gates, inputs],
      weight_hh: [gates, hiddenSize],
      bias_ih: [gates],
      bias_hh: [gates],
    };
    for (const [name, shape] of Object.entries(shapes))
      layout.set(`rnn.${name}_l${layer}`, { shape, fanIn: hiddenSize });
  }
  for (const [name, outputs] of [
    ['fc.0', width],
    ['fc.2', ORDERS_OF[players].length],
  ] as const) {
    layout.set(`${name}.weight`, { shape: [outputs, width], fanIn: width });
    layout.set(`${name}.bias`, { shape: [outputs], fanIn: width });
  }
  return layout;
}

/** The sizes that weights imply, or `undefined` if they are not a GRP's. */
export function grpConfigOf(weights: Weights): GrpConfig | undefined {
  const hiddenSize = weights.get('rnn.weight_hh_l0')?.shape.at(1) ?? 0;
  const isLayer = (index: number): boolean =>
    weights.get(`rnn.weight_hh_l${index}`)?.shape.join() === `${3 * hiddenSize},${hiddenSize}`;
  let layers = 0;
  while (isLayer(layers)) layers++;
  const hasHead = weights.get('fc.0.weight')?.values.length === (hiddenSize * layers) ** 2;
  const players = weights.get('rnn.weight_ih_l0')?.shape.at(1) === roundWidth(3) ? 3 : 4;
  return hiddenSize > 0 && layers > 0 && hasHead ? { hiddenSize, layers, players } : undefined;
}

/** `subject` names the games, with its verb. */
export function requirePlayers(
  { players }: Pick<GrpConfig, 'players'>,
  given: Players,
  subject: string,
): void {
  if (given !== players)
    throw new UserError(
      `${subject} ${PLAYERS_IN_WORDS[given]} players, and the weights are for ${PLAYERS_IN_WORDS[players]}. Each number of players needs its own model.`,
    );
}

export class Grp implements Model<PackedBatch> {
  readonly name = 'grp';
  readonly slice = slicePacked;
  /** @internal */
  readonly raggedFields = ['values', 'offsets', 'labels'];
  readonly config: GrpConfig;
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  private readonly network: GruNetwork;

  /** Starts from PyTorch's initial distribution. The caller disposes of it. */
  constructor(config: Partial<GrpConfig> = {}, seed = 0) {
    this.config = { ...DEFAULT_GRP, ...config };
    this.parameters = initialParameters(
      [...grpLayout(this.config)].map(([name, { shape, fanIn }]) => [
        name,
        shape,
        uniform(1 / Math.sqrt(fanIn)),
      ]),
      seed,
    );
    const [layers, head]: [GruLayer[], tf.Variable[]] = [[], [...this.parameters.values()]];
    while (layers.length < this.config.layers) {
      const [inputWeight, hiddenWeight, inputBias, hiddenBias] = head.splice(0, 4);
      layers.push({ inputWeight, hiddenWeight, inputBias, hiddenBias });
    }
    this.network = { layers, head };
  }

  /** `source` names the weights in an error. */
  static from(weights: Weights, source = 'The weights file'): Grp {
    const model = new Grp(grpConfigOf(weights));
    return withWeights(model, weights, source);
  }

  get replayable(): boolean {
    return isUnchanged(this, Grp);
  }

  /** [N, orders] for games laid end to end. Each row has seen its own game's rounds up to itself. */
  logits(games: Pick<PackedBatch, 'values' | 'offsets'>): tf.Tensor2D {
    return gruLogits(games, this.network);
  }

  score(batch: PackedBatch): Scores {
    requirePlayers(this.config, playersInRow(batch.width), 'The games have');
    return gruScores(batch, this.network);
  }

  dispose(): void {
    tf.dispose([...this.parameters.values()]);
  }
}
