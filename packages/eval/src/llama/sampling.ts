// Draws a token from logits with the options of transformers' `generate`, applied in its order. Nothing is sorted.
import { firstLargest } from '../largest.js';

export interface Sampling {
  /** Above 1, tokens of the prompt and of the text so far become less likely. 1 unless given. */
  readonly repetitionPenalty?: number;
  /** 0 always takes the likeliest token. 1 unless given. */
  readonly temperature?: number;
  /** Draw only among this many of the likeliest tokens. 0, the default, is all. */
  readonly topK?: number;
  /** Draw only among the likeliest tokens that together pass this probability. 0.9 unless given. */
  readonly topP?: number;
  /** Draw only among tokens that have at least this share of the likeliest one's probability. 0 unless given. */
  readonly minP?: number;
}

export function completeSampling(given: Sampling): Required<Sampling> {
  const { repetitionPenalty = 1, temperature = 1, topK = 0, topP = 0.9, minP = 0 } = given;
  const sampling = { repetitionPenalty, temperature, topK, topP, minP };
  function require(name: keyof Sampling, holds: boolean, range: string): void {
    if (!holds) throw new RangeError(`${name} must be ${range}, not ${sampling[name]}.`);
  }
  require('repetitionPenalty', repetitionPenalty > 0, 'above 0');
  require('temperature', temperature >= 0, 'at least 0');
  require('topK', Number.isInteger(topK) && topK >= 0, 'a whole number of at least 0');
  require('topP', topP >= 0 && topP <= 1, 'from 0 to 1');
  require('minP', minP >= 0 && minP <= 1, 'from 0 to 1');
  return sampling;
}

/**
 * Quickselect. If `ids` were taken from the highest logit down, their `sizes` would pass `limit` at some place, or
 * else at the last. This gives that place, with the id that belongs there in it and the likelier ones before it.
 */
function select(ids: Int32Array, logits: Float32Array, limit: number, sizes?: Float32Array): number {
  let [low, high] = [0, ids.length - 1];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const pivot = ids[middle];
    const pivotLogit = logits[pivot];
    ids[middle] = ids[high];
    let place = low;
    let before = 0;
    for (let i = low; i < high; i++) {
      const id = ids[i];
      if (!(logits[id] > pivotLogit || (logits[id] === pivotLogit && id < pivot))) continue;
      ids[i] = ids[place];
      ids[place++] = id;
      before += sizes ? sizes[id] : 1;
    }
    ids[high] = ids[place];
    ids[place] = pivot;
    const through = before + (sizes ? sizes[pivot] : 1);
    if (before > limit) high = place - 1;
    else if (through > limit || place === high) return place;
    else [low, limit] = [place + 1, limit - through];
  }
  return low;
}

/** Moves those that have at least this value to the front, and gives them. */
function atLeast(ids: Int32Array, values: Float32Array, least: number): Int32Array {
  let kept = 0;
  for (let i = 0, count = ids.length; i < count; i++) if (values[ids[i]] >= least) ids[kept++] = ids[i];
  return ids.subarray(0, kept);
}

/** Those that tie with the last of them stay too. */
function likeliestOf(ids: Int32Array, logits: Float32Array, count: number): Int32Array {
  const lastLogitOf = (some: Int32Array): number => logits[some[select(some, logits, count - 1)]];
  // The likeliest of a small part give a bound that rules most of the others out in one quick pass.
  const bounded = atLeast(
    ids,
    logits,
    lastLogitOf(ids.subarray(0, Math.ceil(Math.sqrt(count * ids.length)))),
  );
  return atLeast(bounded, logits, lastLogitOf(bounded));
}

function totalOf(ids: Int32Array, weights: Float32Array): number {
  let total = 0;
  for (let i = 0, count = ids.length; i < count; i++) total += weights[ids[i]];
  return total;
}

/** It changes `logits`. `earlier` are the tokens so far, and `coin` is uniform in [0, 1). */
export function drawToken(
  logits: Float32Array,
  earlier: ReadonlySet<number>,
  { repetitionPenalty, temperature, topK, topP, minP }: Required<Sampling>,
  coin: number,
): number {
  if (repetitionPenalty !== 1) {
    for (const id of earlier)
      logits[id] = logits[id] < 0 ? logits[id] * repetitionPenalty : logits[id] / repetitionPenalty;
  }
  const likeliest = firstLargest(logits);
  if (temperature === 0) return likeliest;
  let ids: Int32Array = new Int32Array(logits.length);
  for (let id = 0; id < ids.length; id++) ids[id] = id;
  if (topK > 0) ids = likeliestOf(ids, logits, topK);
  const [weights, largest] = [new Float32Array(logits.length), logits[likeliest]];
  for (let i = 0, count = ids.length; i < count; i++)
    weights[ids[i]] = Math.exp((logits[ids[i]] - largest) / temperature);
  const total = totalOf(ids, weights);
  // All tokens under the second weight together do not reach 1 - topP.
  ids = atLeast(ids, weights, Math.max(minP, Math.min(1, (total * (1 - topP)) / ids.length)));
  if (topP < 1) ids = ids.subarray(0, 1 + select(ids, logits, topP * total, weights));
  return ids.at(select(ids, logits, coin * totalOf(ids, weights), weights)) ?? likeliest;
}
