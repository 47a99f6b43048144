// Simulated pairs: two made-up embedders look at the same hidden factors, one of them through a bend that no
// linear map follows.
import { join } from 'node:path';
import { fromPull, type Random, randomFor } from '@millrace/core';
import { asBuffer, makeFolder, rowsPerBlock, type Side, SIDES, writeDurably } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import type { SampleOptions } from '../conversion/request.js';
import { npyHeader } from './npy.js';

const [FACTORS, NOISE, DEFAULT_WIDTH] = [8, 0.1, 64];

export interface SamplePairsOptions extends SampleOptions {
  /** Of both sides' vectors. */
  readonly width?: number;
}

const noise = (length: number, random: Random): Float32Array =>
  new Float32Array(length).map(() => 2 * random.float() - 1);

function* simulated(
  side: Side,
  { count, seed = 0, width = DEFAULT_WIDTH }: SamplePairsOptions,
): Generator<Uint8Array> {
  // The embedders are the same for every seed, so that two samples can serve as training and validation data.
  const view = noise(width * FACTORS, randomFor('embedder', side));
  const [things, errors] = [randomFor(seed, 'things'), randomFor(seed, 'errors', side)];
  yield npyHeader([count, width]);
  for (let first = 0; first < count; first += rowsPerBlock(width)) {
    const block = noise(Math.min(rowsPerBlock(width), count - first) * width, errors);
    for (let start = 0; start < block.length; start += width) {
      const factors = noise(FACTORS, things);
      const length = Math.hypot(...factors);
      for (let i = 0; i < width; i++) {
        const seen = factors.reduce((total, factor, j) => total + factor * view[i * FACTORS + j], 0) / length;
        block[start + i] = (side === 'source' ? seen : 3 * Math.max(0, seen)) + NOISE * block[start + i];
      }
    }
    yield asBuffer(block);
  }
}

/** Writes simulated-source.npy and simulated-target.npy, and emits how many pairs are written so far. */
export function samplePairs(options: SamplePairsOptions): Observable<number> {
  return fromPull(async function* () {
    await makeFolder(options.out);
    for (const side of SIDES)
      await writeDurably(join(options.out, `simulated-${side}.npy`), simulated(side, options));
    yield options.count;
  });
}
