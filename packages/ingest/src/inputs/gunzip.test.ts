import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { gunzip } from './gunzip.js';

const text = (length) => Buffer.alloc(length, 'a log, 牌譜');
const read = (...parts) => gunzip(Buffer.concat(parts), 2 ** 20);

test('files of any length come out whole, also in several members or with padding', () => {
  for (const length of [0, 1, 2 ** 18 - 1, 2 ** 18, 2 ** 18 + 1]) {
    const [whole, packed] = [text(length), gzipSync(text(length))];
    expect(read(packed).equals(whole)).toBe(true);
    expect(read(packed, Buffer.alloc(9)).equals(whole)).toBe(true);
    expect(read(packed, gzipSync('end')).equals(Buffer.concat([whole, Buffer.from('end')]))).toBe(true);
  }
});

test('damage is noticed, and does not reach the next file', () => {
  const packed = gzipSync(text(999));
  expect(() => read(packed.with(-6, ~packed.at(-6)))).toThrow('incorrect data check');
  expect(() => read(packed.subarray(0, -8), Buffer.alloc(4))).toThrow();
  expect(read(packed)).toEqual(text(999));
});

test("the usual file takes the quick way, which rests on Node's internals", () => {
  expect(read(gzipSync(text(50_000))).buffer).toBe(read(gzipSync(text(60_000))).buffer);
});
