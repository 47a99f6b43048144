import { expect, test } from 'vitest';
import { decodeSafetensors, encodeSafetensors } from './safetensors.js';

const weights = new Map([
  ['b', { shape: [2, 3], values: Float32Array.of(1, 2, 3, 4, 5, 6) }],
  ['a', { shape: [2], values: Float32Array.of(7, 8) }],
]);
const whole = { weights, metadata: { format: 'pt', classes: 'cat,dog' } };
const bytes = encodeSafetensors(weights, whole.metadata);

test('no changed bit of a file that we wrote gives other weights or metadata', () => {
  let refused = 0;
  for (let bit = 0; bit < 8 * bytes.length; bit++) {
    const changed = Buffer.from(bytes);
    changed[bit >> 3] ^= 1 << (bit & 7);
    let read;
    try {
      read = decodeSafetensors(changed);
    } catch {
      refused++;
      continue;
    }
    // The name of the checksum itself was hit.
    expect(read).toMatchObject(whole);
  }
  expect(refused).toBeGreaterThan(7 * bytes.length);
});

test('the checksum holds when another tool writes the header in its own order', () => {
  const length = Number(bytes.readBigUInt64LE(0));
  const reversed = (object) => Object.fromEntries(Object.entries(object).reverse());
  const header = JSON.parse(bytes.toString('utf8', 8, 8 + length));
  const again = Buffer.from(bytes);
  again.write(JSON.stringify(reversed({ ...header, __metadata__: reversed(header.__metadata__) })), 8);
  expect(decodeSafetensors(again)).toEqual(whole);
  again[again.length - 4] ^= 1;
  expect(() => decodeSafetensors(again)).toThrow('its checksum does not match');
});
