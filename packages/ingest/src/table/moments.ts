// The centre and spread by which a column's numbers are scaled.

const MOST_SAMPLED = 256;
/** A mean this many interquartile ranges from the median would leave float32 too few digits for the usual values. */
const FAR = 1000;

/** Welford's running mean and variance. The deviation is the population's, as in scikit-learn's StandardScaler. */
export class Moments {
  count = 0;
  private mean = 0;
  private squares = 0;
  /** Every `stride`th value. */
  private sample: number[] = [];
  private stride = 1;

  get varies(): boolean {
    return this.squares > 0;
  }

  /** As float32, so that an exported model has the same numbers. */
  get scaling(): { mean: number; deviation: number } {
    const sorted = Float64Array.from(this.sample).sort();
    const [lower, median, upper] = [1, 2, 3].map((quarter) => sorted[(quarter * sorted.length) >> 2]);
    const isFar = upper > lower && Math.abs(this.mean - median) > FAR * (upper - lower);
    const deviation = Math.fround(Math.sqrt(this.squares / this.count));
    return { mean: Math.fround(isFar ? median : this.mean), deviation: deviation > 1e-30 ? deviation : 1 };
  }

  /** NaN is passed over. */
  add(value: number): void {
    if (Number.isNaN(value)) return;
    if (this.count % this.stride === 0 && this.sample.push(value) === MOST_SAMPLED) {
      this.sample = this.sample.filter((_, i) => i % 2 === 0);
      this.stride *= 2;
    }
    const step = value - this.mean;
    this.mean += step / ++this.count;
    this.squares += step * (value - this.mean);
  }
}
