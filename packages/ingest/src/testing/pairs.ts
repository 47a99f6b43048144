import { fileURLToPath } from 'node:url';
import { scratch } from '#support/scratch.js';
import { openShards, UserError } from '@millrace/core';
import { zipSync } from 'fflate';
import { lastValueFrom } from 'rxjs';
import { expect } from 'vitest';
import { convertPairs } from '../pairs/convert.js';
import { npyHeader } from '../pairs/npy.js';

export const fixture = (name) => fileURLToPath(new URL(`../../fixtures/pairs/${name}`, import.meta.url));

/** The conversion's last event, with each split's rows. Nothing is set aside for validation unless asked. */
export async function converted(inputs, options) {
  const out = options?.out ?? scratch();
  const done = await lastValueFrom(convertPairs({ inputs, out, valShare: 0, ...options }));
  const rows = { train: [], val: [], test: [] };
  for (const split in rows) {
    for (const group of (await openShards(out, 'pairs')).split(split).rowGroups) {
      for (const { source, target, origin, index } of await group.read()) {
        rows[split].push({ source: [...source], target: [...target], origin, index });
      }
    }
  }
  return { ...done, ...rows };
}

/** The message that the conversion is refused with. */
export async function refused(inputs, options) {
  const error = await converted(inputs, options).catch((error) => error);
  expect(error).toBeInstanceOf(UserError);
  return error.message;
}

/** Rows of numbers as a float32 .npy file. */
export const npy = (rows) =>
  Buffer.concat([
    npyHeader([rows.length, rows[0].length]),
    Buffer.from(Float32Array.from(rows.flat()).buffer),
  ]);

export const npz = (arrays) =>
  zipSync(
    Object.fromEntries(
      Object.entries(arrays).map(([name, rows]) => [`${name}.npy`, Array.isArray(rows) ? npy(rows) : rows]),
    ),
  );
