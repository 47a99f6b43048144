import { randomFor } from '@millrace/core';
import { expect, test } from 'vitest';
import { CommonNeighbours } from './common-neighbours.js';

test('gives what sets of neighbours give, across the words of its bit sets', () => {
  const [count, random] = [130, randomFor('neighbours')];
  const [rows, columns] = [0, 1].map(() => new Int32Array(600).map(() => count * random.float() ** 2));
  const lists = Array.from({ length: count }, () => []);
  rows.forEach((row, i) => row !== columns[i] && lists[row].push(columns[i]) && lists[columns[i]].push(row));
  const common = new CommonNeighbours({ rows, columns }, count);
  for (let pair = 0; pair < 500; pair++) {
    const [one, other] = [random.below(20), random.below(count)];
    const shared = [...new Set(lists[one])].filter((node) => lists[other].includes(node));
    common.compare(one, other);
    expect(common.count).toBe(shared.length);
    expect(common.allocation).toBeCloseTo(
      shared.reduce((total, node) => total + 1 / (1 + lists[node].length), 0),
      5,
    );
  }
});
