// MNIST's format: two zero bytes, an element type, the number of axes, each axis's length, and then the values.
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { splitInName } from '../conversion/named-splits.js';
import { unpacked } from '../inputs/content.js';
import type { ImageShape } from './decode.js';

const NAME = /^(.*)(images|labels)([-._]idx\d([-._]?ubyte)?|[-._]ubyte|\.idx)(\.gz|\.zstd?)?$/i;
const UNSIGNED_BYTES = 0x0008;
const MAX_IMAGE_BYTES = 2 ** 24;

export interface IdxName {
  /** The same for a file of images and its labels, compressed or not. */
  readonly pair: string;
  readonly part: 'images' | 'labels';
  readonly isTest: boolean;
}

export function idxName(path: string): IdxName | undefined {
  const [, stem, part] = NAME.exec(basename(path)) ?? [];
  if (part === undefined) return undefined;
  // Some copies have each file in a folder of its own name.
  const folder = NAME.test(basename(dirname(path))) ? dirname(dirname(path)) : dirname(path);
  return {
    pair: `${resolve(folder)}/${stem}`,
    part: part.toLowerCase() as IdxName['part'],
    isTest: splitInName(stem.replace(/t10k/i, 'test')) === 'test',
  };
}

/** The labels that lie beside a file of images. */
export function labelsBeside(path: string): string | undefined {
  const name = basename(path)
    .replace(/images(?!.*images)/, 'labels')
    .replace(/idx\d/, 'idx1')
    .replace(/\.(gz|zstd?)$/i, '');
  return [name, `${name}.gz`, `${name}.zst`]
    .map((other) => join(dirname(path), other))
    .find((other) => existsSync(other));
}

export interface IdxPiece {
  /** The first is the number of records. */
  readonly axes: readonly number[];
  /** Whole records. */
  readonly bytes: Buffer;
}

/** The first piece comes as soon as the header is read, and may hold no record. */
export async function* readIdx(source: string, stored: AsyncIterable<Uint8Array>): AsyncGenerator<IdxPiece> {
  const fault = (cause: string): UserError => new UserError(`${source} ${cause}.`);
  let [held, axes, left] = [Buffer.alloc(0), undefined as number[] | undefined, 0];
  let [size, chunks, length] = [0, [] as Uint8Array[], 0];
  for await (const chunk of unpacked(source, stored)) {
    chunks.push(chunk);
    // A large record is joined once, not at every chunk.
    if (left > 0 && held.length + (length += chunk.length) < size) continue;
    [held, chunks, length] = [Buffer.concat([held, ...chunks]), [], 0];
    if (!axes) {
      if (held.length < 4) continue;
      if (held.readUIntBE(0, 3) !== UNSIGNED_BYTES || held[3] === 0)
        throw fault('is not an IDX file of unsigned bytes');
      if (held.length < 4 + 4 * held[3]) continue;
      axes = Array.from({ length: held[3] }, (_, axis) => held.readUInt32BE(4 + 4 * axis));
      [held, left] = [held.subarray(4 + 4 * axes.length), axes[0]];
    }
    size = axes.slice(1).reduce((product, length) => product * length, 1);
    if (size < 1 || size > MAX_IMAGE_BYTES)
      throw fault(`states records of ${size} bytes; they must have from 1 byte to 16 MB`);
    if (held.length > left * size)
      throw fault(`is longer than the ${axes[0]} records that its header states`);
    const records = Math.floor(held.length / size);
    yield { axes, bytes: held.subarray(0, records * size) };
    [held, left] = [held.subarray(records * size), left - records];
  }
  if (!axes) throw fault('is not an IDX file: it has no header');
  if (left > 0)
    throw fault(`is cut short: it has ${axes[0] - left} of its ${axes[0]} records. Fetch it again`);
}

export function idxShape(source: string, axes: readonly number[]): ImageShape {
  const [, height, width, channels = 1] = axes;
  if (axes.length >= 3 && axes.length <= 4 && (channels === 1 || channels === 3))
    return { height, width, channels };
  throw new UserError(
    `${source} holds an array of [${axes.join(', ')}], not images of one or three channels.`,
  );
}
