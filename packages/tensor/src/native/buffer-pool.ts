// Reuses the memory of kernel outputs: the page faults of a fresh typed array cost more than a small kernel.
import type { Addon } from './addon.js';

declare module './addon.js' {
  interface Addon {
    /** How many bytes into the array a cache line starts. It also asks for huge pages under a large one. */
    prepareMemory(count: number, values: Float32Array): number;
  }
}

/** Below this V8's own allocation is as quick. */
const SMALLEST_POOLED_BYTES = 1024;
const LINE_BYTES = 64;

interface Block {
  readonly buffer: ArrayBuffer;
  /** Values start on a cache line, or every other vector would straddle two. */
  readonly offset: number;
  /** Where it waits while it is free, with the others of its size. */
  readonly home: Block[];
  /** How many tensors use it. Stock slices are views, so there can be several. */
  users: number;
}

export class BufferPool {
  /** Free blocks by the logarithm of their size, which is a power of two. */
  private readonly free = Array.from({ length: 33 }, (): Block[] => []);
  private readonly blocks = new WeakMap<ArrayBufferLike, Block>();

  /** With `poison`, freed buffers are filled with NaN, so that a test sees any use after free. */
  constructor(
    private readonly addon: Addon,
    private readonly poison: boolean,
  ) {}

  /** Not zeroed. */
  take(length: number): Float32Array {
    if (length * 4 < SMALLEST_POOLED_BYTES) return new Float32Array(length);
    const size = 32 - Math.clz32(length - 1);
    const { buffer, offset } = this.free[size].pop() ?? this.fresh(size, length);
    return new Float32Array(buffer, offset, length);
  }

  retain(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (block) block.users++;
  }

  release(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (block && --block.users === 0) block.home.push(this.spoilt(block));
  }

  private fresh(size: number, length: number): Block {
    const buffer = new ArrayBuffer(4 * 2 ** size + LINE_BYTES);
    const offset = this.addon.prepareMemory(length, new Float32Array(buffer));
    const block = { buffer, offset, home: this.free[size], users: 0 };
    this.blocks.set(buffer, block);
    return this.spoilt(block);
  }

  private spoilt(block: Block): Block {
    if (this.poison) new Float32Array(block.buffer).fill(NaN);
    return block;
  }
}
