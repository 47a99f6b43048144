// Moves bytes between the host and a card. Uploads go through a ring of pinned memory to a mirror of it on the card,
// on a stream of their own, so the next batch travels while the present step runs.
import type { Card, Pinned } from './card.js';
import { handleFrom } from './driver.js';

const CHUNKS = 4;
export const CHUNK_BYTES = 2 ** 22;
/** A cache line of the card. */
const ALIGNMENT = 128;

export const bytesOf = (array: ArrayBufferView): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

const roomFor = ({ byteLength }: ArrayBufferView): number => Math.ceil(byteLength / ALIGNMENT) * ALIGNMENT;

export function stagedBytes(arrays: readonly ArrayBufferView[]): number {
  return arrays.reduce((total, array) => total + roomFor(array), 0);
}

export class Transfers {
  private readonly ring: Pinned;
  private readonly mirror: number;
  private readonly landing: Pinned;
  private readonly uploadStream: number;
  private readonly uploaded: number;
  /** For each chunk, the event after which no queued work reads it. */
  private readonly drained: number[];
  private chunk = 0;
  private usedInChunk = 0;

  constructor(private readonly card: Card) {
    this.mirror = handleFrom(card.cu.cuMemAlloc_v2, CHUNKS * CHUNK_BYTES);
    this.ring = card.pin(CHUNKS * CHUNK_BYTES);
    this.landing = card.pin(CHUNK_BYTES);
    this.uploadStream = card.newStream();
    this.uploaded = card.newEvent();
    this.drained = Array.from({ length: CHUNKS }, () => card.newEvent());
  }

  /**
   * The arrays' addresses on the card, for work that is queued before the next call. Together they must fit in a
   * chunk. They may change as soon as this returns.
   */
  stage(arrays: readonly ArrayBufferView[]): number[] {
    const [{ cu, stream }, bytes] = [this.card, stagedBytes(arrays)];
    if (this.usedInChunk + bytes > CHUNK_BYTES) this.nextChunk();
    const start = this.chunk * CHUNK_BYTES + this.usedInChunk;
    let at = start;
    const addresses = arrays.map((array) => {
      const address = this.mirror + at;
      this.ring.bytes.set(bytesOf(array), at);
      at += roomFor(array);
      return address;
    });
    this.usedInChunk += bytes;
    if (bytes === 0) return addresses;
    cu.cuMemcpyHtoDAsync_v2(this.mirror + start, this.ring.address + start, bytes, this.uploadStream);
    cu.cuEventRecord(this.uploaded, this.uploadStream);
    cu.cuStreamWaitEvent(stream, this.uploaded, 0);
    return addresses;
  }

  /** The last hop is on the card's own stream, since queued kernels may still be using the memory at `address`. */
  upload(address: number, array: ArrayBufferView): void {
    const bytes = bytesOf(array);
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
      const piece = bytes.subarray(at, at + CHUNK_BYTES);
      this.card.cu.cuMemcpyDtoDAsync_v2(address + at, this.stage([piece])[0], piece.length, this.card.stream);
    }
  }

  /** Waits for all queued work. */
  download(address: number, array: ArrayBufferView): void {
    const [{ card, landing }, bytes] = [this, bytesOf(array)];
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
      const length = Math.min(CHUNK_BYTES, bytes.length - at);
      card.cu.cuMemcpyDtoHAsync_v2(landing.address, address + at, length, card.stream);
      card.synchronize();
      bytes.set(landing.bytes.subarray(0, length), at);
    }
  }

  private nextChunk(): void {
    const { cu, stream } = this.card;
    cu.cuEventRecord(this.drained[this.chunk], stream);
    this.chunk = (this.chunk + 1) % CHUNKS;
    this.usedInChunk = 0;
    cu.cuEventSynchronize(this.drained[this.chunk]);
  }
}
