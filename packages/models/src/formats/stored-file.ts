// Arrays that stay in their file until they are used, so that a large model is never in memory twice.
import { closeSync, fstatSync, openSync, readSync, type Stats, statSync } from 'node:fs';
import { UserError } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { deferredArray, isAllFinite, type NamedArray, sizeOf, valuesOf } from '../weights.js';
import { type ElementType, floatsOf } from './element-types.js';

/** A multiple of every element's size. */
const PIECE_BYTES = 2 ** 22;

const identityOf = ({ ino, size, mtimeMs }: Stats): string => `${ino} ${size} ${mtimeMs}`;

const places = new WeakMap<
  NamedArray,
  { file: StoredFile; start: number; length: number; type: ElementType }
>();

/** It holds no descriptor, and so needs no closing. A file that changes between two reads is refused. */
export class StoredFile {
  readonly size: number;
  private readonly identity: string;

  constructor(readonly path: string) {
    const stats = statSync(path);
    [this.size, this.identity] = [stats.size, identityOf(stats)];
  }

  /** Shorter where the file ends. */
  bytes(start: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(Math.min(length, this.size - start));
    this.visit(start, bytes.length, (piece, at) => bytes.set(piece, at));
    return bytes;
  }

  /** Gives a range in pieces, each of which is overwritten by the next. */
  visit(start: number, length: number, take: (piece: Buffer, at: number) => void): void {
    const file = openSync(this.path, 'r');
    try {
      const changed = (): Error => new UserError(`${this.path} changed while it was in use. Try again.`);
      if (identityOf(fstatSync(file)) !== this.identity) throw changed();
      const buffer = Buffer.allocUnsafeSlow(Math.min(length, PIECE_BYTES));
      for (let at = 0; at < length; at += PIECE_BYTES) {
        const piece = buffer.subarray(0, length - at);
        if (readSync(file, piece, 0, piece.length, start + at) < piece.length) throw changed();
        take(piece, at);
      }
    } finally {
      closeSync(file);
    }
  }

  /** A NaN or an infinity is refused when the array is read. */
  array(name: string, start: number, shape: readonly number[], type: ElementType): NamedArray {
    const length = sizeOf(shape) * type.bytes;
    const array = deferredArray(shape, () => {
      const values = new Float32Array(sizeOf(shape));
      this.visit(start, length, (piece, at) => {
        const part = values.subarray(at / type.bytes, (at + piece.length) / type.bytes);
        if (!isAllFinite(floatsOf(piece, type, part)))
          throw new UserError(`${this.path} cannot be read: its ${name} holds a NaN or an infinity.`);
      });
      return values;
    });
    places.set(array, { file: this, start, length, type });
    return array;
  }
}

/** Two arrays that are stored in one type are compared where they lie. */
export function haveSameValues(one: NamedArray, other: NamedArray): boolean {
  const [a, b] = [places.get(one), places.get(other)];
  if (!a || !b || a.type !== b.type) return asBuffer(valuesOf(one)).equals(asBuffer(valuesOf(other)));
  let isSame = a.length === b.length;
  a.file.visit(
    a.start,
    a.length,
    (piece, at) => (isSame &&= piece.equals(b.file.bytes(b.start + at, piece.length))),
  );
  return isSame;
}
