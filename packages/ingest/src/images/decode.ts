// Image files to pixels, through sharp: upright, in sRGB, 8 bits a channel, and with transparency on white.
import { messageOf } from '@millrace/core/lean';
import type { Sharp } from 'sharp';
import { Skip } from '../skip.js';

/** A larger image is refused from its header alone. */
const MAX_PIXELS = 2 ** 27;

export interface ImageShape {
  readonly height: number;
  readonly width: number;
  readonly channels: 1 | 3;
}

export interface DecodeOptions extends ImageShape {
  /** `fill`, the default, stretches the image to the shape; `cover` keeps its proportions and cuts the rest. */
  readonly fit?: 'fill' | 'cover';
  /** The shape of bytes that are bare pixels, not a file. */
  readonly raw?: ImageShape;
}

export function isImageName(path: string): boolean {
  return /\.(jpe?g|jfif|png|webp|gif|tiff?|avif|hei[cf]|bmp|p[bgpn]m|dcm)$/i.test(path);
}

/** Sound formats that sharp has no decoder for, by their first bytes. */
const OTHER_FORMATS = {
  BMP: /^BM.{4}\0{4}/s,
  'Netpbm (PGM, PPM or PBM)': /^P[1-7]\s/,
  DICOM: /^.{128}DICM/s,
  HEIC: /^.{4}ftyphe[iv]/s,
};

function refusalOf(bytes: Uint8Array): Skip | undefined {
  const start = Buffer.from(bytes.subarray(0, 132)).toString('latin1');
  const [name] = Object.entries(OTHER_FORMATS).find(([, pattern]) => pattern.test(start)) ?? [];
  return name === undefined
    ? undefined
    : new Skip(
        'unrelated',
        `it is a ${name} image, which is not read. Convert it, as "mogrify -format png" does`,
      );
}

const isTiff = ([first, second]: Uint8Array): boolean =>
  first === second && (first === 0x49 || first === 0x4d);

/** A TIFF may hold floats or signed integers, which state no range. They are taken to reach 1, or else 255. */
async function withBytePixels(image: Sharp): Promise<Sharp> {
  const { depth, space } = await image.metadata();
  if (depth === 'uchar' || depth === 'ushort') return image;
  const { data, info } = await image
    .pipelineColourspace(space)
    .toColourspace(space)
    .raw({ depth: 'float' })
    .toBuffer({ resolveWithObject: true });
  const values = new Float32Array(data.buffer, data.byteOffset, data.length / 4);
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < least) least = value;
    if (value > most) most = value;
  }
  // Resampling overshoots a little.
  const white = most < 1.5 && (depth === 'float' || depth === 'double') ? 1 : 255;
  if (least < -0.1 * white || most > 1.1 * white + 0.4) {
    const range = [least, most].map((value) => Number(value.toPrecision(4))).join(' to ');
    throw new Skip(
      'unrelated',
      `its pixels run from ${range}. Scale them to lie from 0 to 1, or save it with 8 or 16 bits`,
    );
  }
  const pixels = new Uint8ClampedArray(values.map((value) => (value * 255) / white));
  const { default: sharp } = await import('sharp');
  return sharp(pixels, { raw: { width: info.width, height: info.height, channels: info.channels } });
}

async function withImage<T>(
  bytes: Uint8Array,
  use: (image: Sharp) => Promise<T>,
  raw?: ImageShape,
): Promise<T> {
  if (bytes.length === 0) throw new Skip('empty', 'the file is empty');
  const { default: sharp } = await import('sharp');
  // Each image is seen once.
  sharp.cache(false);
  try {
    // Cameras write files that draw warnings, and that every viewer shows.
    return await use(sharp(bytes, { raw, autoOrient: true, failOn: 'error', limitInputPixels: MAX_PIXELS }));
  } catch (error) {
    if (error instanceof Skip) throw error;
    const message = messageOf(error);
    if (/pixel limit/.test(message))
      throw new Skip(
        'too-large',
        `it has more than the limit of ${Math.floor(MAX_PIXELS / 1e6)} million pixels`,
      );
    const refusal = refusalOf(bytes);
    if (refusal) throw refusal;
    if (/unsupported image format/.test(message))
      throw new Skip('corrupt', 'it is not a JPEG, PNG, WebP, GIF, TIFF or AVIF image');
    // libvips mixes the messages of images that fail at the same time, so its own words are not passed on.
    throw new Skip('corrupt', 'it is damaged or cut short');
  }
}

/** The shape that the image has when upright, from its header. Throws a `Skip`. */
export function shapeOfImage(bytes: Uint8Array): Promise<ImageShape> {
  return withImage(bytes, async (image) => {
    const { autoOrient, channels } = await image.metadata();
    return { height: autoOrient.height, width: autoOrient.width, channels: channels < 3 ? 1 : 3 };
  });
}

/** [height, width, channels], resized bicubically. `bytes` must stay as they are meanwhile. Throws a `Skip`. */
export function decodeImage(bytes: Uint8Array, options: DecodeOptions): Promise<Uint8Array> {
  const { height, width, channels, fit = 'fill', raw } = options;
  return withImage(
    bytes,
    async (image) =>
      (isTiff(bytes) && !raw ? await withBytePixels(image) : image)
        .flatten({ background: 'white' })
        .resize({ height, width, fit, kernel: 'cubic' })
        .toColourspace(channels === 1 ? 'b-w' : 'srgb')
        .raw({ depth: 'uchar' })
        .toBuffer(),
    raw,
  );
}
