// How an embedder wants its pixels. A model's file states its size at most, so the rest is the user's to give.
import { UserError } from '@millrace/core';
import type { Side } from '@millrace/core/internal';
import { z } from 'zod';

/** A pixel goes from 0 to `top`; then the mean is taken off and the result divided by `std`. */
const SCALINGS = {
  signed: { top: 255, mean: [127.5], std: [127.5], order: 'rgb' },
  unit: { top: 1, mean: [0], std: [1], order: 'rgb' },
  bytes: { top: 255, mean: [0], std: [1], order: 'rgb' },
  imagenet: { top: 1, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: 'rgb' },
  caffe: { top: 255, mean: [104, 117, 123], std: [1], order: 'bgr' },
} as const;

export type ScalingName = keyof typeof SCALINGS;

/** One of a pair's two embedders, or a classifier's backbone. */
export type Role = Side | 'backbone';

export const flagOf = (role: Role, key: string): string =>
  role === 'backbone' && key === 'size' ? '--size' : `--${role}-${key}`;

export interface EmbedderOptions {
  /** An ONNX file. */
  readonly model: string;
  /** Width and height, or one number for both. The model's own unless it leaves them open, and then 112, or 224 for a backbone. */
  readonly size?: readonly number[];
  readonly order?: 'rgb' | 'bgr';
  /** `signed`, from -1 to 1, unless given; `bytes` for a model that takes uint8, or with `mean` or `std`. A backbone's is probed. */
  readonly scaling?: ScalingName;
  /** In place of the scaling's: one number, or one for each channel in the embedder's order. */
  readonly mean?: readonly number[];
  readonly std?: readonly number[];
  /** Which of the model's outputs is the vector. The first unless given. */
  readonly output?: string;
}

export interface Scaling {
  readonly order: 'rgb' | 'bgr';
  readonly top: number;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

/** Numbers as people type them: `224`, `128x256`, `104,117,123`, `[0.5, 0.5, 0.5]` or `(0.5 0.5 0.5)`. */
const numbers = (item: z.ZodNumber, lengths: number[], expected: string): z.ZodType<number[]> =>
  z.preprocess(
    (given) =>
      String(given)
        .split(/[\s,;x×()[\]]+/i)
        .filter(Boolean)
        .map(Number),
    z.custom<number[]>((list) => {
      const values = list as number[];
      return lengths.includes(values.length) && values.every((value) => item.safeParse(value).success);
    }, `expected ${expected}`),
  );

const MOST_PIXELS_A_SIDE = 4096;
const word = z.string().toLowerCase();

const optionsSchema = z.object({
  model: z.string(),
  size: numbers(
    z.int().min(1).max(MOST_PIXELS_A_SIDE),
    [1, 2],
    `224 or WIDTHxHEIGHT, up to ${MOST_PIXELS_A_SIDE}`,
  ).optional(),
  order: word.pipe(z.enum(['rgb', 'bgr'], 'expected rgb or bgr')).optional(),
  scaling: word
    .pipe(
      z.enum(Object.keys(SCALINGS) as ScalingName[], `expected one of ${Object.keys(SCALINGS).join(', ')}`),
    )
    .optional(),
  mean: numbers(z.number(), [1, 3], 'one number or three, such as 104,117,123').optional(),
  std: numbers(
    z.number().positive(),
    [1, 3],
    'one number above 0 or three, such as 58.4,57.1,57.4',
  ).optional(),
  output: z.coerce.string().optional(),
});

export const EMBEDDER_KEYS = Object.keys(optionsSchema.shape);

/** Checks options, which may still be text. `nameOf` gives a key as the user wrote it. */
export function parseEmbedderOptions(given: object, nameOf: (key: string) => string): EmbedderOptions {
  const { data, error } = optionsSchema.safeParse(given);
  if (data) return data;
  const [{ path, message }] = error.issues;
  const key = String(path[0]);
  throw new UserError(
    `${nameOf(key)} cannot be ${String((given as Record<string, unknown>)[key])}: ${message}.`,
  );
}

export function describeScaling(
  input: Scaling & { readonly width: number; readonly height: number; readonly channels?: number },
): string {
  const { width, height, order, top, mean, std } = input;
  return `${width}x${height} ${input.channels === 1 ? 'grey' : order.toUpperCase()} pixels from 0 to ${top}, less ${mean.join(', ')} and divided by ${std.join(', ')}`;
}

/** What an embedder was given, and which of that was assumed. */
export function describePreprocessing(
  side: Side,
  options: EmbedderOptions,
  input: Scaling & {
    readonly width: number;
    readonly height: number;
    readonly hasOwnSize: boolean;
    readonly type: string;
  },
): string {
  const assumed = [
    !(options.scaling ?? options.mean ?? options.std) &&
      input.type !== 'uint8' && ['the scaling "signed", from -1 to 1', 'scaling'],
    !options.size && !input.hasOwnSize && ['the size', 'size'],
  ].filter((each) => each !== false);
  const doubt = ` Assumed: ${assumed.map(([what, flag]) => `${what} (--${side}-${flag})`).join(' and ')}. A wrong choice gives poor vectors without an error.`;
  return `The ${side} embedder gets ${describeScaling(input)}.` + (assumed.length > 0 ? doubt : '');
}

export function scalingOf(options: EmbedderOptions, role: Role, takesBytes: boolean): Scaling {
  const { scaling, order, mean, std } = options;
  const own = [...(mean ?? []), ...(std ?? [])];
  if (!scaling && own.some((value) => value > 0 && value < 1)) {
    throw new UserError(
      `The ${role === 'backbone' ? role : `${role} embedder`}'s mean and std look meant for pixels from 0 to 1. ` +
        `Add --${role}-scaling unit if so, and --${role}-scaling bytes for 0 to 255.`,
    );
  }
  const base = SCALINGS[scaling ?? (own.length > 0 || takesBytes ? 'bytes' : 'signed')];
  return { top: base.top, order: order ?? base.order, mean: mean ?? base.mean, std: std ?? base.std };
}
