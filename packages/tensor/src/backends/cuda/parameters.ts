// Lays a kernel's arguments out in memory as C does.
import type * as tf from '@tensorflow/tfjs';

/** A tensor, an address on the card, or null. */
export type Pointer = tf.TensorInfo | number | undefined;
export type Field = Pointer | boolean | Struct;

/** A value of one of the structs in cuda/. Its letters are `p` for a pointer, `i` an int, `f` a float, `s` a struct and `x` a number of words to skip. */
export interface Struct {
  readonly letters: string;
  readonly fields: readonly Field[];
}

export interface Slot {
  readonly letter: string;
  readonly offset: number;
  readonly bytes: number;
}

/** Gives the function that makes such a struct. Spaces between the letters are for the reader. */
export function struct(spaced: string): (...fields: Field[]) => Struct {
  const letters = spaced.replaceAll(' ', '');
  return (...fields) => {
    if (fields.length !== letters.length)
      throw new TypeError(`A struct of "${spaced}" was given ${fields.length} fields.`);
    return { letters, fields };
  };
}

const isWide = ({ letters, fields }: Struct): boolean =>
  letters.includes('p') || fields.some((field, i) => letters[i] === 's' && isWide(field as Struct));

/** Offsets count 32-bit words. */
export class Packer {
  private readonly ints: Int32Array;
  private readonly floats: Float32Array;

  constructor(
    memory: Uint8Array,
    private readonly addressOf: (tensor: tf.TensorInfo) => number,
  ) {
    this.ints = new Int32Array(memory.buffer, memory.byteOffset, memory.length / 4);
    this.floats = new Float32Array(memory.buffer, memory.byteOffset, memory.length / 4);
  }

  /** Writes the field at the first suitable word from `start` on, and gives the word after it. */
  write(start: number, letter: string, field: Field): number {
    if (letter === 'i' || letter === 'f') return this.writeNumber(start, letter, field);
    if (letter === 'p') return this.writePointer(start + (start & 1), field as Pointer);
    if (letter !== 'x') return this.writeStruct(start, field as Struct);
    if (!(Number(field) >= 0)) throw new TypeError('An array of a struct is too long.');
    return start + Number(field);
  }

  private writeNumber(at: number, letter: string, field: Field): number {
    const value = typeof field === 'boolean' ? Number(field) : field;
    if (typeof value !== 'number') throw new TypeError('A number was expected.');
    if (letter === 'i') this.ints[at] = value;
    else this.floats[at] = value;
    return at + 1;
  }

  private writePointer(at: number, pointer: Pointer): number {
    const address = typeof pointer === 'object' ? this.addressOf(pointer) : (pointer ?? 0);
    this.ints[at] = address;
    this.ints[at + 1] = address / 2 ** 32;
    return at + 2;
  }

  private writeStruct(start: number, struct: Struct): number {
    const { letters, fields } = struct;
    const padding = isWide(struct) ? 1 : 0;
    let at = start + (start & padding);
    for (let i = 0; i < letters.length; i++) at = this.write(at, letters[i], fields[i]);
    return at + (at & padding);
  }
}
