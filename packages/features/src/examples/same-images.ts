import { type Encoding, UserError } from '@millrace/core';
import { backboneFlags, type ImageEncoding } from '@millrace/core/internal';

function flagsOf({ width, height, channels, backbone }: ImageEncoding): string {
  return `--size ${width}x${height} ${backbone ? backboneFlags(backbone) : `--channels ${channels}`}`;
}

/** Refuses shards whose images were stored in another way than those that a model was trained on. */
export function requireSameImages(folder: string, stored: Encoding, wanted: ImageEncoding): void {
  if (stored.kind === 'images' && flagsOf(stored) === flagsOf(wanted)) return;
  const hasBackbone = stored.kind === 'images' && stored.backbone;
  const cause = wanted.backbone
    ? "did not go through the model's backbone, which is in its run, with the same pixels"
    : hasBackbone
      ? 'went through a backbone, and the model reads pixels'
      : "are not of the model's shape";
  throw new UserError(`The images in ${folder} ${cause}. Convert them with ${flagsOf(wanted)}.`);
}
