// Random crops and flips of training images.
import type { Random } from '@millrace/core';
import type { ImageEncoding } from '@millrace/core/internal';

export interface Augmentation {
  /** The image is padded by this many pixels on each side, and a window of its own size is cut out. */
  readonly crop: number;
  /** Whether half the images are mirrored left to right. */
  readonly flip: boolean;
}

/** A changed copy of [height, width, channels]. The padding repeats the edge, so a plain ground stays plain. */
export function augmented(
  pixels: Uint8Array,
  { height, width, channels }: Pick<ImageEncoding, 'height' | 'width' | 'channels'>,
  { crop, flip }: Augmentation,
  random: Random,
): Uint8Array {
  const [down, right] = [0, 1].map(() => random.below(2 * crop + 1) - crop);
  const isMirrored = random.below(2) === 1 && flip;
  const changed = new Uint8Array(pixels.length);
  for (let y = 0, to = 0; y < height; y++) {
    const row = Math.max(0, Math.min(height - 1, y + down)) * width;
    for (let x = 0; x < width; x++) {
      const column = Math.max(0, Math.min(width - 1, (isMirrored ? width - 1 - x : x) + right));
      for (let channel = 0; channel < channels; channel++)
        changed[to++] = pixels[(row + column) * channels + channel];
    }
  }
  return changed;
}
