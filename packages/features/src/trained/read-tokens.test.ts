import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { readTokens } from './read-tokens.js';

test('groups that are read side by side come in order, up to the first that fails', async () => {
  const busy = new Set();
  const groups = Array.from({ length: 300 }, (_, index) => ({
    rows: 1,
    async read(_columns, thread) {
      expect(busy.has(thread)).toBe(false);
      busy.add(thread);
      if (index % 7 === 0) await sleep(1);
      busy.delete(thread);
      if (index >= 290) throw new Error(`group ${index}`);
      return { getChild: () => ({ toArray: () => [index] }) };
    },
  }));
  const read = [];
  const reading = async () => {
    for await (const [index] of readTokens(groups)) read.push(index);
  };
  await expect(reading()).rejects.toThrow('group 290');
  expect(read).toEqual(Array.from({ length: 290 }, (_, index) => index));
});
