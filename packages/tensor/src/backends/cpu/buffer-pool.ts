// Reuses the memory of kernel outputs: the page faults of a fresh typed array cost more than a small kernel.
import type { Addon } from '../../native/addon.js';

/** Below this V8's own allocation is as quick. */
const SMALLEST_POOLED_BYTES = 1024;
const LINE_BYTES = 64;
/** A free block that nothing has asked for in this long is left to the garbage collector. */
const IDLE_MS = 10_000;

interface Block {
  readonly buffer: ArrayBuffer;
  readonly offset: number;
  /** Where it waits while it is free, with the others of its size. A variable's own memory is not pooled. */
  readonly home?: Block[];
  /** How many tensors use it. tfjs's own kernels make views, so there can be several. */
  users: number;
  /** The sweep before which it was last released. */
  sweep: number;
}

export class BufferPool {
  /** Free blocks by their length, the longest idle first. */
  private readonly free = new Map<number, Block[]>();
  private readonly blocks = new WeakMap<ArrayBufferLike, Block>();
  private sweeps = 0;
  private timer: NodeJS.Timeout | undefined;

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
    let home = this.free.get(room);
    if (!home) this.free.set(room, (home = []));
    const { buffer, offset } = home.pop() ?? this.spoilt(this.newBlock(length, room, home));
    return new Float32Array(buffer, offset, length);
  }

  /** Zeros that are not pooled. */
  fresh(length: number): Float32Array {
    const { buffer, offset } = this.newBlock(length, length);
    return new Float32Array(buffer, offset, length);
  }

  /** False for memory that is not ours too, such as an array that a user made a tensor of. */
  hasOneUser(buffer: ArrayBufferLike): boolean {
    return this.blocks.get(buffer)?.users === 1;
  }

  retain(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (block) block.users++;
  }

  release(buffer: ArrayBufferLike): void {
    const block = this.blocks.get(buffer);
    if (!block || --block.users > 0 || !block.home) return;
    block.sweep = this.sweeps;
    block.home.push(this.spoilt(block));
    this.timer ??= setTimeout(() => this.sweep(), IDLE_MS).unref();
  }

  private sweep(): void {
    for (const home of this.free.values()) {
      const firstRecent = home.findIndex(({ sweep }) => sweep === this.sweeps);
      home.splice(0, firstRecent < 0 ? home.length : firstRecent);
    }
    this.sweeps++;
    const holdsAny = [...this.free.values()].some((home) => home.length > 0);
    this.timer = holdsAny ? setTimeout(() => this.sweep(), IDLE_MS).unref() : undefined;
  }

  /** It starts on a cache line, or every other vector would straddle two. */
  private newBlock(length: number, room: number, home?: Block[]): Block {
    const buffer = new ArrayBuffer(4 * room + (this.isStrict ? 0 : LINE_BYTES));
    // This finds the first whole line, and asks for huge pages under a large array.
    const offset = this.isStrict ? 0 : (this.addon?.prepareMemory(length, new Float32Array(buffer)) ?? 0);
    const block = { buffer, offset, home, users: 0, sweep: 0 };
    this.blocks.set(buffer, block);
    return block;
  }

  private spoilt(block: Block): Block {
    if (this.isStrict) new Float32Array(block.buffer).fill(NaN);
    return block;
  }
}
