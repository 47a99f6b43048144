// A 64-bit hash that tells logs and files apart: two lanes in the manner of MurmurHash3, with different
// constants. It is no defence against collisions made on purpose, but a call into node:crypto costs more than
// all the rest of the work on a file's name. Shard sets and checkpoints store its values, so it must not change.

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

export class Fingerprint {
  private high = 0x243f6a88;
  private low = 0x13198a2e;

  add(bytes: DataView, from: number, to: number): this {
    let { high, low } = this;
    for (let at = from; at <= to; at += 4) {
      // The last word holds the length and the bytes that are left over.
      let word = to - from;
      if (at + 4 <= to) word = bytes.getInt32(at, true);
      else for (let rest = at; rest < to; rest++) word = (word << 8) | bytes.getUint8(rest);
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
    return (BigInt(this.high >>> 0) << 32n) | BigInt(this.low >>> 0) || 1n;
  }
}

export function fingerprintOf(text: string): bigint {
  const bytes = Buffer.from(text);
  return new Fingerprint().add(new DataView(bytes.buffer, bytes.byteOffset), 0, bytes.length).value;
}
