import { closeSync, constants, ftruncateSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { heldIfSmall, valuesOf } from '../weights.js';
import { encodeSafetensors, openSafetensors, safetensorsPieces } from './safetensors.js';
import { StoredFile } from './stored-file.js';

const weights = new Map([
  ['b', { shape: [2, 3], values: Float32Array.of(1, 2, 3, 4, 5, 6) }],
  ['a', { shape: [2], values: Float32Array.of(7, 8) }],
]);
const whole = { weights, metadata: { format: 'pt', classes: 'cat,dog' } };
const bytes = encodeSafetensors(weights, whole.metadata);
const path = join(scratch(), 'weights');
const open = () => openSafetensors(new StoredFile(path));

function decodeSafetensors(content) {
  // Truncating to nothing makes some file systems flush.
  const file = openSync(path, constants.O_WRONLY | constants.O_CREAT);
  ftruncateSync(file, writeSync(file, content));
  closeSync(file);
  const { weights, metadata } = open();
  return { weights: heldIfSmall(weights), metadata };
}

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

test('bfloat16 reads back, in several pieces, and its damage is noticed', () => {
  const values = new Float32Array(2 ** 22 + 3).map((_, i) => (i % 251) - 100);
  const written = Buffer.concat([
    ...safetensorsPieces(new Map([['a', { shape: [values.length], values }]]), {}, 'bf16'),
  ]);
  const read = decodeSafetensors(written).weights.get('a').values;
  expect(Buffer.from(read.buffer).equals(Buffer.from(values.buffer))).toBe(true);
  written[written.length - 2] ^= 1;
  expect(() => decodeSafetensors(written)).toThrow('its checksum does not match');
});

test('a file of 5 GB is read one tensor at a time, and not after it has changed', () => {
  const gap = 5e9;
  const header = JSON.stringify({
    large: { dtype: 'F32', shape: [gap / 4], data_offsets: [0, gap] },
    last: { dtype: 'F32', shape: [2], data_offsets: [gap, gap + 8] },
  });
  const file = openSync(path, 'w');
  writeSync(file, BigUint64Array.of(BigInt(header.length)));
  writeSync(file, header);
  writeSync(file, Float32Array.of(7, 8), 0, 8, 8 + header.length + gap);
  closeSync(file);
  const last = heldIfSmall(open().weights).get('last');
  expect([...valuesOf(last)]).toEqual([7, 8]);
  writeFileSync(path, bytes);
  expect(() => valuesOf(last)).toThrow('changed while it was in use');
});
