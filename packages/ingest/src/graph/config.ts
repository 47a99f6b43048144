// Describes any graph: its families, their node types, and the files and columns that hold their edges.
import { canTellDirection, DECODERS, SPLITS } from '@millrace/core/internal';
import { z } from 'zod';

/** These become parts of weights' names and of settings' keys. */
const name = z.string().regex(/^[\w-]+$/, 'expected letters, digits, _ and - only');
const column = z.union([z.string().min(1), z.int().min(1)], "expected a column's name, or its number from 1");
const file = {
  /** A file, folder, pattern or archive. */
  path: z.string(),
  /** For columns given by number. A name implies a header. */
  header: z.boolean().default(true),
};

const edgeFileSchema = z.strictObject({
  ...file,
  row: column.default(1),
  column: column.default(2),
  /** The columns that say which relation a row belongs to, and what people call it. */
  relation: column.optional(),
  label: column.optional(),
  /** The relation of all the rows, where no column says. The family's name unless given. */
  name: z.string().min(1).optional(),
  backward: z.boolean().default(false),
  split: z.enum(SPLITS).default('train'),
});

const familySchema = z
  .strictObject({
    name,
    rows: name,
    columns: name,
    symmetric: z.boolean().default(true),
    decoder: z.enum(DECODERS).default('dedicom'),
    target: z.boolean().default(true),
    /** Relations with fewer pairs are dropped. */
    min_pairs: z.int().min(0).default(0),
    files: z.array(edgeFileSchema).min(1),
  })
  .refine(({ symmetric, decoder }) => symmetric || canTellDirection(decoder), {
    path: ['decoder'],
    error: 'a family that is not symmetric needs bilinear, dedicom or complex',
  })
  .refine(
    ({ symmetric, rows, columns, files }) =>
      !files.some(({ backward }) => backward) || (!symmetric && rows !== columns),
    {
      path: ['files'],
      error: 'backward edges need a family of two node types that is not symmetric',
    },
  );

export const graphConfigSchema = z.strictObject({
  families: z
    .array(familySchema)
    .min(1)
    .refine((all) => new Set(all.map((family) => family.name)).size === all.length, 'two have the same name')
    .refine((all) => all.some((family) => family.target), 'at least one must be a target'),
  /** Files that list a node and a feature that it has on each row. */
  features: z
    .array(z.strictObject({ ...file, type: name, node: column.default(1), feature: column.default(2) }))
    .default([]),
});

export type GraphConfig = z.input<typeof graphConfigSchema>;
export type FamilySpec = Omit<z.output<typeof familySchema>, 'files'>;
