// Chooses a backbone's pixel scaling. Its file does not state one, and a wrong one costs accuracy without an error.
import { sum } from '@millrace/core/internal';
import type { Chunk } from '../conversion/reader.js';
import type { Shares } from '../conversion/request.js';
import type { Embedder } from '../embedders/embedder.js';
import { type EmbedderOptions, type ScalingName, scalingOf } from '../embedders/preprocessing.js';
import { countOne, type Counts } from '../examples/classes.js';
import { StratifiedSplit } from '../examples/stratified-split.js';
import { keyOf } from '../fingerprint.js';
import { firstNonFinite } from '../pairs/vectors.js';
import { leaveOneOutErrors } from './linear-probe.js';
import type { ImageRow } from './units.js';

/** The commoner come first. A later one must be clearly better, so that another sample seldom changes the choice. */
const CANDIDATES = {
  colour: ['imagenet', 'signed', 'unit', 'caffe', 'bytes'],
  grey: ['signed', 'unit', 'bytes'],
} satisfies Record<string, ScalingName[]>;

const SAMPLE = { images: 300, leastPerClass: 24 };
/** Beyond the validation share, this much of the sample is left out, as its quotas are not those of the whole set. */
const SAFETY_SHARE = 0.3;
/** With fewer images, chance would choose. */
const LEAST_IMAGES = 8;
/** A first round on this many drops the candidates that are far behind. */
const FIRST_ROUND = 64;
/** In standard errors of the difference. */
const [FAR_BEHIND, CLEARLY_BEHIND] = [3, 1.5];

/** A function that admits the first few images of each class, until the sample is full. */
export function sampleAdmitter(classes: number): (label: string) => boolean {
  const [counts, perClass] = [new Map() as Counts, Math.max(SAMPLE.leastPerClass, SAMPLE.images / classes)];
  let total = 0;
  return (label) => {
    if (total >= SAMPLE.images || (counts.get(label) ?? 0) >= perClass) return false;
    countOne(counts, label);
    total++;
    return true;
  };
}

/** Those whose hashes are too high for validation to take them, without copies, and with the classes in turn. */
export async function* trainingSample(
  chunks: AsyncIterable<Chunk<ImageRow>>,
  shares: Shares,
): AsyncGenerator<void, ImageRow[]> {
  const images = new Map<bigint, ImageRow>();
  for await (const { entries } of chunks) {
    for (const entry of entries) if ('row' in entry) images.set(keyOf(entry.row.value), entry.row);
    yield;
  }
  const split = new StratifiedSplit({
    ...shares,
    val_share: shares.val_share && Math.min(0.99, shares.val_share + SAFETY_SHARE),
  });
  for (const [key, { label }] of images) split.add(key, label, 'train');
  const [splitAt, turns] = [split.decide(), new Map() as Counts];
  return [...images.values()]
    .filter((_, index) => splitAt(index) === 'train')
    .map((image) => (countOne(turns, image.label), { image, turn: turns.get(image.label) ?? 0 }))
    .sort((a, b) => a.turn - b.turn)
    .map(({ image }) => image);
}

function isBehind(errors: readonly number[], best: readonly number[], standardErrors: number): boolean {
  const differences = errors.map((error, i) => error - best[i]);
  const mean = sum(differences) / errors.length;
  // Where the vectors differ only in scale, rounding must not decide.
  return (
    mean >
    1e-3 + (standardErrors * Math.sqrt(sum(differences.map((each) => (each - mean) ** 2)))) / errors.length
  );
}

/** The scaling, and a sentence on how it was chosen. */
export async function* probeScaling(
  embedder: Embedder,
  options: EmbedderOptions,
  sample: readonly ImageRow[],
): AsyncGenerator<void, { scaling: ScalingName; note: string }> {
  const names: ScalingName[] = CANDIDATES[embedder.input.channels === 1 ? 'grey' : 'colour'];
  const classes = new Set(sample.map(({ label }) => label)).size;
  if (sample.length < Math.max(LEAST_IMAGES, 2 * classes) || classes < 2) {
    const note = `There are too few training images to compare scalings, so "${names[0]}" is assumed. A wrong one costs accuracy: give the backbone's own with --backbone-scaling.`;
    return { scaling: names[0], note };
  }
  let left = names.map((scaling) => ({ scaling, vectors: [] as Float32Array[], errors: [] as number[] }));
  const group = Math.max(8, embedder.input.batch);
  let used = 0;
  for (const [size, margin] of [
    [FIRST_ROUND, FAR_BEHIND],
    [sample.length, CLEARLY_BEHIND],
  ]) {
    const images = sample.slice(0, size);
    used = images.length;
    for (const { scaling, vectors } of left) {
      while (vectors.length < images.length) {
        const some = images.slice(vectors.length, vectors.length + group).map(({ value }) => value);
        vectors.push(...(await embedder.embed(some, scalingOf({ ...options, scaling }, 'backbone', false))));
        yield;
      }
    }
    left = left.filter(({ vectors }) => vectors.every((vector) => firstNonFinite(vector) < 0));
    for (const each of left)
      each.errors = leaveOneOutErrors(
        each.vectors,
        images.map(({ label }) => label),
      );
    left.sort((a, b) => sum(a.errors) - sum(b.errors));
    left = left.filter(({ errors }) => !isBehind(errors, left[0].errors, margin));
    if (left.length < 2) break;
  }
  const close = left.map(({ scaling }) => scaling);
  const scaling = names.find((name) => close.includes(name)) ?? names[0];
  const others = close.filter((name) => name !== scaling);
  const note =
    `The scaling "${scaling}" was chosen among ${names.join(', ')} by a linear probe on ${used} training images` +
    `${others.length > 0 ? `, with ${others.join(' and ')} about as good` : ''}. If you know the backbone's own, give --backbone-scaling.`;
  return { scaling, note };
}
