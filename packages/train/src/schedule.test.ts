import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { afterValidation, rateAt, scheduleSchema } from './schedule.js';

const pytorch = JSON.parse(readFileSync(new URL('../fixtures/schedules.json', import.meta.url), 'utf8'));
const named = (cases) => cases.map((one) => [JSON.stringify(one.settings), one]);
const near = (rates) => rates.map((rate) => expect.closeTo(rate, 12));

test.each(named(pytorch.fixed))("%s gives PyTorch's rates", (_, { settings, rates }) => {
  expect(rates.map((_, done) => rateAt(scheduleSchema.parse(settings), 1, done, rates.length))).toEqual(
    near(rates),
  );
});

test.each(named(pytorch.plateau))('%s cuts where PyTorch does', (_, { settings, goal, metrics, rates }) => {
  const schedule = scheduleSchema.parse(settings);
  let plateau = { bad: 0, cooldown: 0 };
  const seen = metrics.map((value, done) => {
    const rate = rateAt(schedule, 1, done, Infinity, plateau);
    plateau = afterValidation(schedule, 1, goal, plateau, value);
    return rate;
  });
  expect(rates.at(-1)).toBeLessThan(1);
  expect(seen).toEqual(near(rates));
});
