// The costly steps from images to pairs, in a form that any rank can run.
import { randomFor, UserError } from '@millrace/core';
import { type Side, SIDES } from '@millrace/core/internal';
import type { Worker } from '../conversion/cluster.js';
import { keyOf } from '../fingerprint.js';
import { decodeImage, isImageName } from '../images/decode.js';
import { type Item, orSkipped } from '../inputs/item.js';
import { Skip, type Skipped } from '../skip.js';
import { Embedder, type ImageInput } from '../embedders/embedder.js';
import { drawJitter } from './jitter.js';
import type { EmbedderOptions } from '../embedders/preprocessing.js';
import { firstNonFinite } from './vectors.js';

export interface Picture {
  readonly origin: string;
  readonly key: bigint;
  /** At each embedder's size. */
  readonly pixels: readonly Uint8Array[];
}

type Decoded = Pick<Picture, 'key' | 'pixels'> | Skipped;

/** Decodes each image at both embedders' sizes. */
export function openResizer(inputs: readonly ImageInput[]): Worker<Item[], Decoded[]> {
  async function decode(item: Item): Promise<Decoded> {
    const result = await orSkipped(item, async (bytes) => ({
      key: keyOf(bytes),
      pixels: await Promise.all(
        inputs.map(({ height, width }) => decodeImage(bytes, { height, width, channels: 3 })),
      ),
    }));
    const isOther = 'reason' in result && !isImageName(item.source) && !('reason' in item);
    return isOther ? new Skip('unrelated', 'it is not an image').of(item.source) : result;
  }
  return { run: (items) => Promise.all(items.map(decode)) };
}

/** Copy 0 is the image itself. Both embedders see a copy with the same change of colours. */
async function embedCopy(
  pictures: readonly Picture[],
  copy: number,
  seed: number,
  embedders: readonly Embedder[],
): Promise<Float32Array[][]> {
  const bySide: Float32Array[][] = [];
  for (const [side, embedder] of embedders.entries()) {
    const images = pictures.map(({ pixels, key }) => {
      if (copy === 0) return pixels[side];
      const changed = new Float32Array(pixels[side]);
      drawJitter(randomFor(seed, 'jitter', key.toString(36), copy))(changed);
      return changed;
    });
    const vectors = await embedder.embed(images);
    const broken = vectors.findIndex((vector) => firstNonFinite(vector) >= 0);
    if (broken >= 0) {
      throw new UserError(
        `${embedder.path} gives NaN or infinity for ${pictures[broken].origin}. Check its scaling (--${SIDES[side]}-scaling).`,
      );
    }
    bySide.push(vectors);
  }
  return bySide;
}

export interface Copies {
  readonly pictures: readonly Picture[];
  readonly copy: number;
}

/** It gives the source vectors and the target vectors. */
export async function openEmbedders(
  { options, seed }: { options: Readonly<Record<Side, EmbedderOptions>>; seed: number },
  threads?: number,
): Promise<Required<Worker<Copies, Float32Array[][]>> & { readonly inputs: ImageInput[] }> {
  const embedders: Embedder[] = [];
  let running: Promise<unknown> = Promise.resolve();
  async function close(): Promise<void> {
    await running.catch(() => {});
    for (const embedder of embedders) await embedder.release();
  }
  try {
    for (const side of SIDES) embedders.push(await Embedder.open(options[side], side, threads));
  } catch (error) {
    await close();
    throw error;
  }
  return {
    inputs: embedders.map(({ input }) => input),
    run: ({ pictures, copy }) => (running = embedCopy(pictures, copy, seed, embedders)),
    close,
  };
}
