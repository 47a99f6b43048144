import { expect, test } from 'vitest';
import { choicesOf, nameOf, parseVaried } from './choices.js';

const choices = (texts, more) =>
  choicesOf(parseVaried(texts), { seed: 0, seeds: 1, isWhole: (key) => key === 'whole', ...more });

test('a grid has each combination once, however its values are typed', () => {
  expect(choices([' lr = 1e-3, 0.001,3e-3', 'hidden=[8],[8, 4]', 'name=sgd'])).toEqual([
    { lr: 0.001, hidden: [8], name: 'sgd' },
    { lr: 0.001, hidden: [8, 4], name: 'sgd' },
    { lr: 0.003, hidden: [8], name: 'sgd' },
    { lr: 0.003, hidden: [8, 4], name: 'sgd' },
  ]);
});

test('draws differ, cover their ranges evenly, and stay when more are drawn', () => {
  const texts = ['rate=1e-5..1e-1:log', 'share=-1..1', 'whole=1..4', 'beta=0.999..0.9999'];
  const drawn = choices(texts, { draws: 1000 });
  const shareOf = (holds) => drawn.filter(holds).length / drawn.length;
  expect(new Set(drawn.map(nameOf)).size).toBe(1000);
  expect(shareOf(({ rate }) => rate < 1e-4)).toBeCloseTo(0.25, 1);
  expect(shareOf(({ share }) => share < -0.5)).toBeCloseTo(0.25, 1);
  for (const value of [1, 2, 3, 4]) expect(shareOf(({ whole }) => whole === value)).toBeCloseTo(0.25, 1);
  expect(new Set(drawn.map(({ beta }) => beta)).size).toBeGreaterThan(100);
  expect(choices(texts.toReversed(), { draws: 5 })).toEqual(drawn.slice(0, 5));
  expect(choices(texts, { draws: 5, seed: 1 })).not.toEqual(drawn.slice(0, 5));
  expect(choices(['a=1,2'], { draws: 5 })).toHaveLength(2);
});

test('a folder name stays inside the sweep, and tells its settings from all others', () => {
  expect(nameOf({ b: 1, a: 'x' })).toBe('a=x,b=1');
  const names = ['../x', '..?x', 'é'.repeat(300), `${'é'.repeat(300)}!`].map((a) => nameOf({ a }));
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^a=[\w.-]{1,140}$/);
});

test.each([
  [['lr'], 'key=a,b,c'],
  [['lr=1,,2'], 'key=a,b,c'],
  [['lr=1', 'lr=2'], 'twice'],
  [['lr=1..2'], '--draws'],
  [['lr=2..1'], 'smaller number to a larger'],
  [['lr=0..1:log'], 'above 0'],
  [[...'abcdefghijklmnopqrstuvwxyz'].map((key) => `${key}=1,2,3`), 'limit of 10,000'],
])('%j is refused', (texts, message) => expect(() => choices(texts)).toThrow(message));
