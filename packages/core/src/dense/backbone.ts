// What shards and weights record of the frozen network whose vectors stand for their images.
import { z } from 'zod';

export const BACKBONE_ASSET = 'backbone.onnx';

const size = z.int().min(1);

export const backboneSchema = z.object({
  /** Of the file that is kept. */
  sha256: z.string().regex(/^[\da-f]{64}$/),
  /** Pixels go from 0 to `top`; then `mean` is taken off and the result divided by `std`. */
  scaling: z.object({
    order: z.enum(['rgb', 'bgr']),
    top: z.number(),
    mean: z.array(z.number()).readonly(),
    std: z.array(z.number()).readonly(),
  }),
  /** `batch` is the only batch size that it takes, if it has one. */
  input: z.object({ channels: size, channels_first: z.boolean(), batch: size.optional() }),
  output: z.string(),
  /** For an output that is averaged over all its axes but the batch's and this one. */
  pooling: z.object({ rank: size, axis: size }).optional(),
  /** Of a vector. */
  length: size,
  /** The network reads the square roots of a vector's values, with any below 0 taken as 0. */
  roots: z.boolean().optional(),
});
export type BackboneEncoding = z.infer<typeof backboneSchema>;

export const backboneFileName = ({ sha256 }: BackboneEncoding): string =>
  `backbone-${sha256.slice(0, 12)}.onnx`;

/** The flags of `convert images` that give the same vectors. */
export function backboneFlags(backbone: BackboneEncoding): string {
  const { order, top, mean, std } = backbone.scaling;
  return (
    `--backbone ${backboneFileName(backbone)} --backbone-output ${backbone.output} --backbone-order ${order} ` +
    `--backbone-scaling ${top === 1 ? 'unit' : 'bytes'} --backbone-mean ${mean.join()} --backbone-std ${std.join()}`
  );
}
