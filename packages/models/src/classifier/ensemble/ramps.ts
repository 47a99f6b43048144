// The piecewise-linear encoding of numbers (Gorishniy et al., 2022). Between each two quantiles of a number, an input
// rises from -1 to 1, so the network can weigh each stretch of a skewed column by itself.
import { type Distribution, quantileCuts } from './sampled-rows.js';

/** gain × clip((the input `source` − centre) / reach, −1, 1) */
export type Ramp = [source: number, centre: number, reach: number, gain: number];

/** The number itself is kept too, up to this many deviations from its mean. */
const DEVIATIONS = 4;
const MOST_RAMPS = { each: 16, all: 1024 };
const ROWS_PER_RAMP = 200;
/** Less than this is no stretch in float32. */
const LEAST_REACH = 1e-30;

/** An input that fewer rows have is scaled down, so that the network is slow to memorise them by it. */
const FULL_FROM_ROWS = 300;

/** For a one-hot input, or a cycle. */
export function rampOf(source: number, { values, ranks }: Distribution): Ramp {
  const rows = values[0] === 0 ? (ranks.at(-1) ?? 0) - ranks[0] : Infinity;
  return [source, 0, 1, Math.min(1, Math.sqrt(rows / Math.min(FULL_FROM_ROWS, (ranks.at(-1) ?? 0) / 10)))];
}

/** For one of a table's `numbers` inputs that are numbers. */
export function rampsOf(source: number, distribution: Distribution, numbers: number): Ramp[] {
  const { values, ranks } = distribution;
  const whole: Ramp = [source, 0, DEVIATIONS, DEVIATIONS];
  const count = Math.floor(
    Math.min(MOST_RAMPS.each, MOST_RAMPS.all / numbers, (ranks.at(-1) ?? 0) / ROWS_PER_RAMP),
  );
  if (values.length <= 2 || count < 2) return [whole];
  const knots = [...new Set([0, ...quantileCuts(distribution, count), values.length - 1])].map(
    (i) => values[i],
  );
  // Together a number's ramps vary about as much as it does.
  const gain = 1 / Math.sqrt(knots.length - 1);
  const stretches = knots
    .slice(1)
    .map((end, i): Ramp => [source, (knots[i] + end) / 2, (end - knots[i]) / 2, gain]);
  return [whole, ...stretches.filter(([, , reach]) => reach > LEAST_REACH)];
}
