// Names the kernels that a model's steps spend much of their time in, because they are still JavaScript.
import { timingScript } from '@millrace/tensor/internal';

const NOTABLE_SHARE = 0.1;
/** The first steps also compile code, so shares mean little until this much time has gone into steps. */
const LEAST_MILLISECONDS = 1000;

export class SlowKernels {
  private readonly times = new Map<string, number>();
  private readonly named = new Set<string>();
  private total = 0;

  watch<T>(step: () => T): T {
    const start = performance.now();
    const result = timingScript(this.times, step);
    this.total += performance.now() - start;
    return result;
  }

  /** One for each such kernel that has had none yet. */
  warnings(isLast: boolean): string[] {
    if (!isLast && this.total < LEAST_MILLISECONDS) return [];
    const slow = [...this.times].filter(
      ([name, time]) => time > NOTABLE_SHARE * this.total && !this.named.has(name),
    );
    return slow.map(([name, time]) => {
      this.named.add(name);
      return `The kernel ${name} runs in JavaScript, and takes ${Math.round((100 * time) / this.total)}% of a step. Millrace's docs/own-models.md lists the operations that run natively.`;
    });
  }
}
