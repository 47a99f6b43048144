// How raw rows and pixels become a network's input, and labels its classes. Shards hold raw values, and the
// encoding that is learnt on their training split travels with the weights, so any shard set can be scored.
import { z } from 'zod';
import { IGNORED_LABEL } from '../batches.js';
import { UserError } from '../errors.js';
import { damagedManifest } from '../shards/manifest.js';
import type { ShardSet } from '../shards/shard-set.js';
import { type BackboneEncoding, backboneSchema } from './backbone.js';
import { DATE_ORDERS, DATE_PARTS } from './dates.js';
import { layoutOf } from './table-inputs.js';

/** As a label is written in a file. */
export const IGNORED_CLASS = String(IGNORED_LABEL);

const [names, size, spread] = [z.array(z.string()), z.int().min(1), z.number().positive()];

const labels = {
  /** None where the label is a number. */
  classes: names,
  /** Each class's training rows. */
  counts: z.array(z.int().min(0)),
};

/** `missing` says whether training rows lacked the value, which then gets an input of its own. */
const column = { name: z.string(), missing: z.boolean() };
const scaling = { mean: z.number(), deviation: spread };
const columnSchema = z.discriminatedUnion('kind', [
  /** Each of `codes`, such as a zip code, is a category as well. */
  z.object({ ...column, kind: z.literal('number'), ...scaling, codes: z.array(z.number()).optional() }),
  z.object({
    ...column,
    kind: z.literal('text'),
    categories: names,
    terms: z.object({ kind: z.enum(['words', 'prefixes']), known: names }).optional(),
  }),
  z.object({
    ...column,
    kind: z.literal('date'),
    order: z.enum(DATE_ORDERS).optional(),
    /** Those that vary among the training rows. */
    parts: z.array(z.object({ part: z.enum(DATE_PARTS), ...scaling })).min(1),
    /** The days since the dates of columns before it. */
    since: z.array(z.object({ name: z.string(), ...scaling })),
  }),
]);

const tableSchema = z.object({
  kind: z.literal('table'),
  ...labels,
  /** Those that the network reads. */
  columns: z.array(columnSchema).min(1),
  /** All the columns of the first file, for reading rows that come without a header. */
  header: names,
  label: z.string(),
  /** Of the training rows' labels, where those are numbers and not classes. */
  target: z.object({ mean: z.number(), deviation: spread }).optional(),
  /** The column that names a row, which predictions carry. */
  id: z.string().optional(),
  /** The texts that stand for a missing value, if they were given. */
  missing: names.optional(),
});

const imagesSchema = z.object({
  kind: z.literal('images'),
  ...labels,
  height: size,
  width: size,
  channels: z.literal([1, 3]),
  /** By channel, of values from 0 to 1. With a backbone, a mean for each value of its vector, and one deviation. */
  mean: z.array(z.number()),
  deviation: z.array(spread),
  backbone: backboneSchema.optional(),
});

export const encodingSchema = z
  .discriminatedUnion('kind', [tableSchema, imagesSchema])
  .refine(({ classes, counts }) => classes.length === counts.length)
  .refine((encoding) => encoding.classes.length >= 2 || (encoding.kind === 'table' && encoding.target));

export type ColumnEncoding = z.infer<typeof columnSchema>;
export type TableEncoding = z.infer<typeof tableSchema>;
export type ImageEncoding = z.infer<typeof imagesSchema>;
export type Encoding = TableEncoding | ImageEncoding;

const aboutSchema = z.object({
  encoding: encodingSchema,
  /** The names of the values in a table's `numbers` and `texts`. */
  numbers: names.default([]),
  texts: names.default([]),
  /** `row` for a table in which equal rows are different cases. Images and older sets do not say. */
  split_by: z.enum(['row', 'content']).optional(),
  /** What the conversion decided, for the user. */
  notes: names,
});
export type AboutExamples = z.infer<typeof aboutSchema>;

export function aboutExamples({ folder, manifest }: Pick<ShardSet, 'folder' | 'manifest'>): AboutExamples {
  const about = aboutSchema.safeParse(manifest.about).data;
  if (about) return about;
  if (manifest.kind === 'table' || manifest.kind === 'images') throw damagedManifest(folder);
  throw new UserError(
    `${folder} holds ${manifest.kind}, not a table or images. Use "millrace convert table" or "images".`,
  );
}

/** The encoding that was learnt on a shard set of kind `table` or `images`. */
export function encodingOf(shards: ShardSet): Encoding {
  return aboutExamples(shards).encoding;
}

export const backboneOf = (encoding: Encoding): BackboneEncoding | undefined =>
  encoding.kind === 'images' ? encoding.backbone : undefined;

/** Whether the network reads an image's own pixels. */
export const readsPixels = (encoding: Encoding): boolean => encoding.kind === 'images' && !encoding.backbone;

/** Of one encoded row. */
export function inputShapeOf(encoding: Encoding): number[] {
  if (encoding.kind === 'table') return [layoutOf(encoding.columns).inputs.length];
  return encoding.backbone
    ? [encoding.backbone.length]
    : [encoding.height, encoding.width, encoding.channels];
}
