import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { completeSampling, drawToken } from './sampling.js';

const cases = JSON.parse(readFileSync(new URL('../../fixtures/sampling.json', import.meta.url), 'utf8'));
const DRAWS = 1000;

function sharesOf(logits, sampling, earlier = []) {
  const counts = logits.map(() => 0);
  for (let i = 0; i < DRAWS; i++)
    counts[
      drawToken(Float32Array.from(logits), new Set(earlier), completeSampling(sampling), (i + 0.5) / DRAWS)
    ]++;
  return counts.map((count) => count / DRAWS);
}

test.each(cases)(
  "with $sampling, tokens are drawn in transformers' shares",
  ({ sampling, earlier, logits, shares }) => {
    sharesOf(logits.values, sampling, earlier).forEach((share, id) => {
      expect(Math.abs(share - shares.values[id])).toBeLessThanOrEqual(shares.values[id] && 1 / DRAWS);
    });
  },
);

test.each([
  [{ temperature: 0 }, [0, 0, 0, 1]],
  [{ temperature: 0, repetitionPenalty: 1.1 }, [0, 1, 0, 0]],
  [{ topP: 0 }, [0, 0, 0, 1]],
  [{ topK: 2, topP: 1, temperature: 1e9 }, [0, 0.333, 0.333, 0.334]],
])('large and equal logits with %j', (sampling, shares) => {
  sharesOf([-Infinity, 500, 500, 501], sampling, [3]).forEach((share, id) =>
    expect(share).toBeCloseTo(shares[id], 2),
  );
});

test.each([{ temperature: -1 }, { topK: 1.5 }, { topP: NaN }, { minP: 2 }, { repetitionPenalty: 0 }])(
  '%j is refused',
  (sampling) => {
    expect(() => completeSampling(sampling)).toThrow(`${Object.keys(sampling)[0]} must be`);
  },
);
