// Reuses the memory of kernel outputs: the page faults of a fresh typed array cost more than a small kernel.
import type { Addon } from '../../native/addon.js';

/** Below this V8's own allocation is as quick. */
const SMALLEST_POOLED_BYTES = 1024;
const LINE_BYTES = 64;

interface Block {
  readonly buffer: ArrayBuffer;
  readonly offset: number;
  /** Where it waits while it is free, with the others of its size. */
  readonly home: Block[];
  /** How many tensors use it. Stock slices are views, so there can be several. */
  users: number;
}

export class BufferPool {
  /** Free blocks by their length. */
  private readonly free = new Map<number, Block[]>();
  private readonly blocks = new WeakMap<ArrayBufferLike, Block>();

  /**
   * `isStrict` is for tests. Freed memory is filled with NaN, which shows a use after free, and no array has room to
   * spare, so that a sanitizer sees a step past its end.
   */
  constructor(
    private readonly addon: Addon | undefined,
    private readonly isStrict: boolean,
  ) {}

  /** Not zeroed. */
  take(length: number): Float32Array {
    if (length * 4 < SMALLEST_POOLED_BYTES) return new Float32Array(length);
    const room = this.isStrict ? length : 2 ** (32 - Math.clz32(length - 1));
    const { buffer, offset } = this.free.get(room)?.pop() ?? this.newBlock(room, length);
    return new Float32Array(buffer, offset, length);
  }

  /** Zeros that are not pooled. They start on a cache line, or every other vector would straddle two. */
  fresh(length: number, room = length): Float32Array<ArrayBuffer> {
    if (this.isStrict) return new Float32Array(length);
    const buffer = new ArrayBuffer(4 * room + LINE_BYTES);
    // This finds the first whole line, and asks for huge pages under a large array.
    const offset = this.addon?.prepareMemory(length, new Float32Array(buffer));
    return new Float32Array(buffer, offset ?? 0, length);
  }

  retain(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (block) block.users++;
  }

  release(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (block && --block.users === 0) block.home.push(this.spoilt(block));
  }

  private newBlock(room: number, length: number): Block {
    const { buffer, byteOffset } = this.fresh(length, room);
    const home = this.free.get(room) ?? [];
    const block = { buffer, offset: byteOffset, home, users: 0 };
    this.free.set(room, home);
    this.blocks.set(buffer, block);
    return this.spoilt(block);
  }

  private spoilt(block: Block): Block {
    if (this.isStrict) new Float32Array(block.buffer).fill(NaN);
    return block;
  }
}
