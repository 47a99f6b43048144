// The shapes of the images whose checksums are lowest, so that names, order and copies play no part in the sample.
import { crc32 } from 'node:zlib';
import { type Item, orSkipped } from '../inputs/item.js';
import { type ImageShape, shapeOfImage } from './decode.js';

const SAMPLED_IMAGES = 256;

export class ShapeSample {
  private readonly byChecksum = new Map<number, ImageShape>();
  /** The lowest checksum that has found no room. */
  private bound = Infinity;

  get shapes(): ImageShape[] {
    return [...this.byChecksum.values()];
  }

  /** An image that cannot be read is passed over here, and reported when it is decoded. */
  async add(item: Item): Promise<void> {
    const { byChecksum } = this;
    await orSkipped(item, async (bytes) => {
      const checksum = crc32(bytes);
      if (checksum >= this.bound || byChecksum.has(checksum)) return;
      byChecksum.set(checksum, await shapeOfImage(bytes));
      if (byChecksum.size > SAMPLED_IMAGES) byChecksum.delete((this.bound = Math.max(...byChecksum.keys())));
    });
  }
}
