// Counts of true against predicted classes, and what follows from them.
import { sum } from '@millrace/core/internal';
import type { Chart } from '../report/chart.js';
import type { Ranking, RankingScores } from './ranking.js';

/** More classes than this do not fit in a drawn matrix. */
const MOST_DRAWN = 20;

export interface ClassScores extends Partial<RankingScores> {
  readonly precision: number;
  readonly recall: number;
  readonly f1: number;
  /** The labels of this class. */
  readonly support: number;
}

export interface ClassMetrics extends Partial<RankingScores> {
  readonly loss: number;
  readonly accuracy: number;
  /** The mean over the classes that occur, as labels or as predictions. */
  readonly macro_f1: number;
  /** The probability from which the rarer of two classes is named, if it is not a half. */
  readonly threshold?: number;
  readonly labels: number;
  readonly per_class: Readonly<Record<string, ClassScores>>;
}

/** As in scikit-learn, a share of nothing is 0. */
const share = (part: number, whole: number): number => (whole > 0 ? part / whole : 0);

export class Confusion {
  /** For each true class, its counts by predicted class. Most pairs of many classes never occur. */
  private readonly rows: Map<number, number>[];
  private loss = 0;

  constructor(private readonly classes: readonly string[]) {
    this.rows = classes.map(() => new Map<number, number>());
  }

  add(label: number, predicted: number, loss: number): void {
    this.rows[label].set(predicted, this.count(label, predicted) + 1);
    this.loss += loss;
  }

  metrics({ overall, byClass }: Ranking): ClassMetrics {
    const predictions = this.classes.map(() => 0);
    for (const row of this.rows) for (const [predicted, count] of row) predictions[predicted] += count;
    const scores = this.classes.map((_, label): ClassScores => {
      const [right, support] = [this.count(label, label), this.support(label)];
      return {
        precision: share(right, predictions[label]),
        recall: share(right, support),
        f1: share(2 * right, support + predictions[label]),
        ...byClass[label],
        support,
      };
    });
    const labels = sum(predictions);
    const occurring = scores.filter(({ support }, label) => support + predictions[label] > 0);
    return {
      loss: this.loss / labels,
      accuracy: sum(this.classes.map((_, label) => this.count(label, label))) / labels,
      macro_f1: sum(occurring.map(({ f1 }) => f1)) / occurring.length,
      ...overall,
      labels,
      per_class: Object.fromEntries(this.classes.map((name, label) => [name, scores[label]])),
    };
  }

  /** Of many classes, those with the most mistakes, and one more column for all the others. */
  chart(): Chart {
    const mistakes = this.classes.map((_, label) => this.support(label) - this.count(label, label));
    const drawn = [...this.classes.keys()]
      .sort((a, b) => mistakes[b] - mistakes[a])
      .slice(0, MOST_DRAWN)
      .sort((a, b) => a - b);
    const others = this.classes.length - drawn.length;
    const series = drawn.map((label) => {
      const points = drawn.map(
        (predicted) => [this.classes[predicted], this.count(label, predicted)] as const,
      );
      const rest = this.support(label) - sum(points.map(([, count]) => count));
      return {
        name: this.classes[label],
        points: others ? [...points, [`(${others} more)`, rest] as const] : points,
      };
    });
    const title = `Confusion matrix${others ? ` of the ${MOST_DRAWN} classes with the most mistakes` : ''}`;
    return { title, x: 'predicted class', y: 'true class', matrix: true, series };
  }

  private count(label: number, predicted: number): number {
    return this.rows[label].get(predicted) ?? 0;
  }

  private support(label: number): number {
    return sum([...this.rows[label].values()]);
  }
}
