// Reuses the memory of kernel outputs: the page faults of a fresh typed array cost more than a small kernel.

/** Below this V8's own allocation is as quick. */
const SMALLEST_POOLED_BYTES = 1024;

export class BufferPool {
  /** Free buffers by size, which is a power of two. */
  private readonly free = new Map<number, ArrayBuffer[]>();
  /** How many tensors use each buffer of ours. Stock slices are views, so there can be several. */
  private readonly users = new WeakMap<ArrayBufferLike, number>();

  /** With `poison`, freed buffers are filled with NaN, so that a test sees any use after free. */
  constructor(private readonly poison: boolean) {}

  /** Not zeroed. */
  take(length: number): Float32Array {
    if (length * 4 < SMALLEST_POOLED_BYTES) return new Float32Array(length);
    const bytes = 8 * (1 << (31 - Math.clz32(length - 1)));
    const buffer = this.free.get(bytes)?.pop() ?? this.fresh(bytes);
    this.users.set(buffer, 0);
    return new Float32Array(buffer, 0, length);
  }

  retain(buffer: ArrayBufferLike): void {
    const users = this.users.get(buffer);
    if (users !== undefined) this.users.set(buffer, users + 1);
  }

  release(buffer: ArrayBufferLike): void {
    const users = this.users.get(buffer);
    if (users === undefined) return;
    this.users.set(buffer, users - 1);
    if (users > 1) return;
    const sameSize = this.free.get(buffer.byteLength) ?? [];
    sameSize.push(this.spoilt(buffer as ArrayBuffer));
    this.free.set(buffer.byteLength, sameSize);
  }

  private fresh(bytes: number): ArrayBuffer {
    return this.spoilt(new ArrayBuffer(bytes));
  }

  private spoilt(buffer: ArrayBuffer): ArrayBuffer {
    if (this.poison) new Float32Array(buffer).fill(NaN);
    return buffer;
  }
}
