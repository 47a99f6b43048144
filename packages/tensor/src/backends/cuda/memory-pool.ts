// Reuses device memory, since the driver's own allocation waits for the card. Only one stream touches these blocks,
// so a block can be taken again as soon as it is released, while kernels that use it are still queued.
import { sizeClassOf } from '../size-class.js';
import type { Card } from './card.js';
import { DriverError, handleFrom } from './driver.js';

export interface Block {
  readonly address: number;
  readonly bytes: number;
  /** 0 while it is free, and NaN once the driver has it back. */
  users: number;
}

const SPARE_BYTES = 2 ** 28;

export class MemoryPool {
  /** Held from the driver, in use or not. */
  heldBytes = 0;
  private usedBytes = 0;
  private mostUsedBytes = 0;
  private readonly free = new Map<number, Block[]>();

  /** With `isExact` nothing is reused or rounded up, so that a memory checker sees each tensor's bounds. */
  constructor(
    private readonly card: Card,
    readonly isExact: boolean,
  ) {}

  take(wanted: number, except?: ReadonlySet<Block>): Block {
    const bytes = this.isExact ? Math.max(4, wanted) : sizeClassOf(wanted);
    if (this.isExact) this.shrink();
    const block = this.free.get(bytes)?.findLast((free) => !except?.has(free)) ?? this.allocate(bytes);
    this.retain(block);
    return block;
  }

  /** Adds a user to a block, which may be free. */
  retain(block: Block): void {
    if (block.users++ > 0) return;
    const sameSize = this.free.get(block.bytes) ?? [];
    const place = sameSize.lastIndexOf(block);
    if (place >= 0) sameSize.splice(place, 1);
    this.usedBytes += block.bytes;
    this.mostUsedBytes = Math.max(this.mostUsedBytes, this.usedBytes);
  }

  /** Calls no driver, so it is safe after the card is lost. */
  release(block: Block): void {
    if (--block.users > 0) return;
    this.usedBytes -= block.bytes;
    const sameSize = this.free.get(block.bytes);
    if (sameSize) sameSize.push(block);
    else this.free.set(block.bytes, [block]);
  }

  private allocate(bytes: number): Block {
    // Tensors that keep changing size leave blocks in every class.
    if (this.heldBytes > 2 * this.mostUsedBytes + SPARE_BYTES) this.shrink();
    try {
      const address = handleFrom(this.card.cu.cuMemAlloc_v2, bytes);
      this.heldBytes += bytes;
      return { address, bytes, users: 0 };
    } catch (error) {
      const isFull = error instanceof DriverError && error.code === 'CUDA_ERROR_OUT_OF_MEMORY';
      if (!isFull || this.heldBytes === this.usedBytes) throw error;
      this.shrink();
      return this.allocate(bytes);
    }
  }

  /** Gives every free block back to the driver. */
  private shrink(): void {
    if (this.heldBytes === this.usedBytes) return;
    this.card.synchronize();
    for (const block of [...this.free.values()].flat()) {
      block.users = NaN;
      this.card.cu.cuMemFree_v2(block.address);
    }
    this.free.clear();
    this.heldBytes = this.usedBytes;
  }
}
