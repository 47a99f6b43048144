// How well each class's probability ranks its rows above the others, whatever the threshold.
import { sum } from '@millrace/core/internal';
import { separationOf } from '../decagon/separation.js';

/** All the scores are kept until the end. Above this many, 128 MB, these metrics are not given. */
const MOST_SCORES = 2 ** 25;

export interface RankingScores {
  readonly auroc: number;
  readonly average_precision: number;
}

/** Of two classes, the rarer in training, and the second if they are even. */
export const positiveClass = (counts: readonly number[]): number => Number(counts[1] <= counts[0]);

/** A class has scores only if some rows have it and some do not. */
export interface Ranking {
  readonly overall?: RankingScores;
  readonly byClass: readonly (RankingScores | undefined)[];
}

/** With two classes the overall scores are the positive class's, and with more they are means over the classes. */
function withOverall(byClass: Ranking['byClass'], counts: readonly number[]): Ranking {
  const scored = (counts.length === 2 ? [byClass[positiveClass(counts)]] : byClass).flatMap(
    (one) => one ?? [],
  );
  const mean = (key: keyof RankingScores): number => sum(scored.map((one) => one[key])) / scored.length;
  return {
    byClass,
    overall:
      scored.length > 0 ? { auroc: mean('auroc'), average_precision: mean('average_precision') } : undefined,
  };
}

export class RankedRows {
  private batches: { labels: number[]; scores: Float32Array }[] = [];
  private size = 0;

  /** `counts` are each class's training rows. */
  constructor(private readonly counts: readonly number[]) {}

  /** `scores` are the logarithms of the probabilities, [labels, classes]. */
  add(labels: number[], scores: Float32Array): void {
    this.size += scores.length;
    if (this.size > MOST_SCORES) this.batches = [];
    else this.batches.push({ labels, scores });
  }

  /** The baseline gives all rows the same probabilities. */
  rankings(): { model: Ranking; baseline: Ranking } {
    const { batches, counts } = this;
    const supports = counts.map(() => 0);
    for (const { labels } of batches) for (const label of labels) supports[label]++;
    const rows = sum(supports);
    const model = supports.map((support, own) => {
      if (support === 0 || support === rows) return undefined;
      const [positives, negatives] = [new Float32Array(support), new Float32Array(rows - support)];
      let [good, bad] = [0, 0];
      for (const { labels, scores } of batches) {
        for (let row = 0; row < labels.length; row++) {
          if (labels[row] === own) positives[good++] = scores[row * counts.length + own];
          else negatives[bad++] = scores[row * counts.length + own];
        }
      }
      const { auroc, auprc } = separationOf(positives, negatives);
      return { auroc, average_precision: auprc };
    });
    const baseline = model.map(
      (scores, own) => scores && { auroc: 0.5, average_precision: supports[own] / rows },
    );
    return { model: withOverall(model, counts), baseline: withOverall(baseline, counts) };
  }
}
