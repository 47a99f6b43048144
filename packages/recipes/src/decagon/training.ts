// Fills in the training settings that are `auto`, from the network and the size of its graph.
import { edgesPerEpoch, negativesOf, targetsOf } from '@millrace/features/internal';
import type { Decagon } from '@millrace/models';
import { clamp, type IsAuto, withSteps, withWarmup } from '../settings/auto.js';
import type { DecagonSettings } from './settings.js';

/** A batch is the power of two that is nearest to a share of an epoch, within limits. */
interface Plan {
  readonly batches: { readonly inEpoch: number; readonly least: number; readonly most: number };
  readonly steps: { readonly epochs: number; readonly least: number; readonly most: number };
  readonly lr: number;
}

const PLANS = {
  // Encoding costs the same for any batch, so batches grow with the graph and the number of steps does not.
  convolution: {
    batches: { inEpoch: 8, least: 1024, most: 2 ** 18 },
    steps: { epochs: 0, least: 1000, most: 1000 },
    lr: 0.01,
  },
  vectors: {
    batches: { inEpoch: 16, least: 1024, most: 2 ** 16 },
    steps: { epochs: 4, least: 500, most: 5000 },
    lr: 0.02,
  },
  // A batch's ends are each other's candidates, so a step's cost grows with the square of its size.
  softmax: {
    batches: { inEpoch: 16, least: 256, most: 2048 },
    steps: { epochs: 15, least: 600, most: 10_000 },
    lr: 0.02,
  },
} satisfies Record<string, Plan>;

/** The convolution's embeddings are sums of unit rows, so only a decoder's weights can make a logit large. */
const QUICK_DECODERS = { match: 'decoders.*', lr_scale: 4 };
const WARMUP = { share: 0.02, most: 20 };
const CANDIDATES = 256;
const MOST_SCORES_AT_ONCE = 2 ** 25;

export const negativesFor = (
  { data }: DecagonSettings,
  { graph, families }: Decagon,
): ReturnType<typeof negativesOf> =>
  negativesOf(graph, { families, negatives: data.negatives, degreeShare: data.degree_share });

/** A softmax holds a score for each edge and candidate, which a very large batch has no room for. */
function piecesFor({ graph }: Decagon, batchSize: number, drawn: number): number | undefined {
  const nodes = Math.max(...graph.types.map(({ ids }) => ids.length));
  const scores = batchSize * Math.min(nodes, batchSize / 2 + drawn);
  return scores > MOST_SCORES_AT_ONCE ? Math.ceil(scores / MOST_SCORES_AT_ONCE) : undefined;
}

export function resolveAuto(settings: DecagonSettings, network: Decagon, isAuto: IsAuto): DecagonSettings {
  const { train, optimizer, data } = settings;
  const { graph, families, parameters, config } = network;
  const [isSoftmax, convolves] = [config.loss === 'softmax', config.widths.length > 0];
  const { batches, steps, lr } = PLANS[isSoftmax ? 'softmax' : convolves ? 'convolution' : 'vectors'];
  const pairs = 2 * edgesPerEpoch(graph, { families });
  const batchSize = isAuto('train.batch_size')
    ? clamp(2 ** Math.round(Math.log2(pairs / batches.inEpoch)), batches.least, batches.most)
    : train.batch_size;
  const candidates = isSoftmax ? (data.candidates ?? CANDIDATES) : undefined;
  const hasDecoders = [...parameters.keys()].some((name) => name.startsWith('decoders.'));
  const ranks = isSoftmax && targetsOf(graph, { families }).every(({ symmetric }) => !symmetric);
  const filled = {
    ...settings,
    data: { ...data, negatives: negativesFor(settings, network).negatives, candidates },
    optimizer: {
      ...optimizer,
      ...(isAuto('optimizer.lr') && { lr }),
      ...(isAuto('optimizer.groups') && convolves && hasDecoders && { groups: [QUICK_DECODERS] }),
    },
    train: {
      ...train,
      batch_size: batchSize,
      pieces: train.pieces ?? (candidates && piecesFor(network, batchSize, candidates)),
      ...(isAuto('train.monitor') && ranks && { monitor: 'val.mrr' }),
    },
  };
  const stepsPerEpoch = pairs / batchSize / train.accumulate;
  const length = clamp(100 * Math.ceil((steps.epochs * stepsPerEpoch) / 100), steps.least, steps.most);
  return withWarmup(withSteps(filled, length, isAuto), stepsPerEpoch, isAuto, WARMUP);
}
