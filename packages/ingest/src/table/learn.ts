// Learns each column's encoding from the training rows.
import type { ColumnEncoding } from '@millrace/core/internal';
import { countOne } from '../examples/classes.js';
import { quoted, unitOf } from './cells.js';
import { mergedCounts, spellingsIn } from './spellings.js';
import { HARDLY_REPEATS } from './unfit-columns.js';

/** The commonest categories get an input each. */
const MOST_CATEGORIES = 1000;
/** Categories that first appear after this many others are not counted. */
const MOST_COUNTED = 20_000;
/** Up to this many texts such as "36 months" may well be meant as categories. */
const FEW_MEASURES = 5;

/** The encoding, unless the column is of no use, and anything that the user should know. */
export interface Learnt {
  readonly encoding?: ColumnEncoding;
  readonly note?: string;
}

export interface ColumnLearner {
  add(value: number | string): void;
  /** `unfit` is why the column is left out, if it is. */
  finish(unfit?: string): Learnt;
}

const leftOut = (name: string, why: string): Learnt => ({
  note: `The column ${quoted(name)} is left out: ${why}.`,
});

const overruled = (name: string, why: string): Learnt => leftOut(name, `${why}. --keep would keep it`);

/** Welford's running mean and variance. The deviation is the population's, as in scikit-learn's StandardScaler. */
export function numberLearner(name: string): ColumnLearner {
  let [count, mean, squares, missing] = [0, 0, 0, false];
  return {
    add(value: number) {
      if (Number.isNaN(value)) return void (missing = true);
      const step = value - mean;
      mean += step / ++count;
      squares += step * (value - mean);
    },
    finish(unfit) {
      if (count === 0) return leftOut(name, 'it is empty');
      if (unfit) return overruled(name, unfit);
      // As float32, so that an exported model has the same numbers.
      const deviation = Math.fround(Math.sqrt(squares / count));
      return {
        encoding: {
          name,
          kind: 'number',
          mean: Math.fround(mean),
          deviation: deviation > 1e-30 ? deviation : 1,
          missing,
        },
      };
    },
  };
}

export function textLearner(name: string): ColumnLearner {
  const counts = new Map<string, number>();
  let missing = false;
  return {
    add(value: string) {
      if (value === '') return void (missing = true);
      if (counts.size < MOST_COUNTED || counts.has(value)) countOne(counts, value);
    },
    finish(unfit) {
      if (counts.size === 0) return leftOut(name, 'it is empty');
      const [example] = counts.keys();
      const unit = unitOf(example);
      const areMeasures =
        unit && counts.size > FEW_MEASURES && [...counts.keys()].every((text) => unitOf(text) === unit);
      const aboutUnit =
        areMeasures &&
        `its numbers have a unit, as in ${quoted(example)}. Remove it to have them read as numbers`;
      if (unfit === HARDLY_REPEATS && aboutUnit) return leftOut(name, aboutUnit);
      if (unfit) return overruled(name, unfit);
      const spellings = spellingsIn(name, counts);
      const merged = mergedCounts(counts, spellings);
      const byCount = [...merged.keys()].sort().sort((a, b) => (merged.get(b) ?? 0) - (merged.get(a) ?? 0));
      return {
        encoding: { name, kind: 'text', categories: byCount.slice(0, MOST_CATEGORIES).sort(), missing },
        note:
          merged.size > MOST_CATEGORIES
            ? `Of the column ${quoted(name)}, only the ${MOST_CATEGORIES} commonest texts are told apart.`
            : aboutUnit
              ? `The column ${quoted(name)} is read as text: ${aboutUnit}.`
              : spellings.note,
      };
    },
  };
}
