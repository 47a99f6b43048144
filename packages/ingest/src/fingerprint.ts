// A 64-bit hash that tells logs and files apart: two lanes in the manner of MurmurHash3, with different
// constants. It is no defence against collisions made on purpose, but a call into node:crypto costs more than
// all the rest of the work on a file's name. Shard sets and checkpoints store its values, so it must not change.

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

const halves = new DataView(new ArrayBuffer(8));

export class Fingerprint {
  private high = 0x243f6a88;
  private low = 0x13198a2e;

  add(bytes: DataView, from: number, to: number): this {
    let high = this.high | 0;
    let low = this.low | 0;
    // The last word holds the length and the bytes that are left over.
    const end = to - ((to - from) & 3);
    let lastWord = (to - from) | 0;
    for (let at = end; at < to; at++) lastWord = (lastWord << 8) | bytes.getUint8(at);
    for (let at = from; at <= end; at += 4) {
      const word = at < end ? bytes.getInt32(at, true) : lastWord;
      const a = Math.imul(rotate(high ^ Math.imul(word, 0xcc9e2d51), 13), 0x85ebca6b);
      const b = Math.imul(rotate(low ^ Math.imul(rotate(word, 16), 0x27d4eb2f), 17), 0xc2b2ae35);
      high = (a + b) | 0;
      low = b ^ (a >>> 15);
    }
    this.high = high;
    this.low = low;
    return this;
  }

  /** Never 0. */
  get value(): bigint {
    halves.setInt32(0, this.high);
    halves.setInt32(4, this.low);
    return halves.getBigUint64(0) || 1n;
  }
}

/** Equal content has an equal key. */
export function keyOf({ buffer, byteOffset, byteLength }: ArrayBufferView): bigint {
  return new Fingerprint().add(new DataView(buffer, byteOffset), 0, byteLength).value;
}

/** Holds a short text, such as a path, for which a new buffer would cost more than the hash. */
const scratch = Buffer.alloc(2 ** 12);
const scratchView = new DataView(scratch.buffer, scratch.byteOffset);

export function fingerprintOf(text: string): bigint {
  if (3 * text.length <= scratch.length)
    return new Fingerprint().add(scratchView, 0, scratch.write(text)).value;
  return keyOf(Buffer.from(text));
}
