// Adds up a classifier's metrics, beside those of always naming the commonest class of its training rows.
import { type Encoding, IGNORED_LABEL } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { firstLargest } from '../largest.js';
import type { Evaluation } from '../report/report.js';
import { type ClassMetrics, Confusion } from './confusion.js';
import { summarise } from './predict.js';
import { RankedRows } from './ranking.js';

export interface ClassEvaluation extends Evaluation {
  readonly metrics: ClassMetrics & { readonly baseline: Readonly<ClassMetrics> & Record<string, unknown> };
}

export class ClassScorecard {
  private readonly own: Confusion;
  private readonly baseline: Confusion;
  private readonly ranked: RankedRows;
  private readonly commonest: number;
  private readonly baselineLosses: number[];

  /** `offsets` are added to the logits to choose a class. */
  constructor(
    { classes, counts }: Pick<Encoding, 'classes' | 'counts'>,
    private readonly offsets?: Float32Array,
  ) {
    [this.own, this.baseline] = [new Confusion(classes), new Confusion(classes)];
    this.ranked = new RankedRows(counts);
    this.commonest = firstLargest(counts);
    // One more of each keeps the loss finite for a class that training lacked.
    const total = sum(counts) + classes.length;
    this.baselineLosses = counts.map((count) => Math.log(total / (count + 1)));
  }

  /** `all` is [labels, classes]. Labels of -100 are left out. */
  add(all: Float32Array, labels: Int32Array): void {
    const classes = this.baselineLosses.length;
    const [kept, scores] = [[] as number[], new Float32Array(all.length)];
    labels.forEach((label, row) => {
      if (label === IGNORED_LABEL) return;
      const logits = all.subarray(row * classes, (row + 1) * classes);
      const { label: predicted, logSum } = summarise(logits, this.offsets);
      this.own.add(label, predicted, logSum - logits[label]);
      this.baseline.add(label, this.commonest, this.baselineLosses[label]);
      for (let i = 0; i < classes; i++) scores[kept.length * classes + i] = logits[i] - logSum;
      kept.push(label);
    });
    this.ranked.add(kept, scores);
  }

  evaluation(): ClassEvaluation {
    const { model, baseline } = this.ranked.rankings();
    return {
      metrics: { ...this.own.metrics(model), baseline: { ...this.baseline.metrics(baseline) } },
      charts: [this.own.chart()],
    };
  }
}
