// Image files inside Parquet, as Hugging Face's data sets hold them: a column of bytes, alone or in a struct.
import { UserError } from '@millrace/core';
import { parseJson } from '@millrace/core/internal';
import { DataType, type Field, type Schema } from 'apache-arrow';
import { z } from 'zod';
import { type Item, MAX_ITEM_BYTES, tooLarge } from '../inputs/item.js';
import { isTextType, openParquet } from '../inputs/parquet-file.js';
import { nameIn, quoted } from '../table/cells.js';
import { chosenColumn, describeColumns } from '../table/table-file.js';

const ROWS_AT_ONCE = 32;

export const isParquetName = (path: string): boolean => /\.(parquet|pq)$/i.test(path);

const isBytes = (type: DataType): boolean =>
  DataType.isBinary(type) || DataType.isLargeBinary(type) || DataType.isBinaryView(type);
const holdsImages = ({ type }: Field<DataType>): boolean =>
  isBytes(type) ||
  (DataType.isStruct(type) &&
    type.children.some((child) => child.name === 'bytes' && isBytes(child.type as DataType)));

const featuresSchema = z.object({
  info: z.object({
    features: z.record(z.string(), z.object({ names: z.array(z.string()).optional() }).catch({})),
  }),
});

/** What the numbers in a `ClassLabel` column stand for. */
function classNames({ metadata }: Schema, column: string): string[] | undefined {
  return featuresSchema.safeParse(parseJson(metadata.get('huggingface') ?? '')).data?.info.features[column]
    ?.names;
}

export interface ParquetImages {
  readonly path: string;
  readonly rows: number;
  readonly imageColumn: string;
  /** The one that `given` names, or else the only one that can be meant. */
  labelColumn(given?: string | number): string;
  /** An item's source is the file, a colon and the row from 0. */
  read(labelColumn?: string): AsyncGenerator<{ item: Item; label?: string }[]>;
}

/** `undefined` if the file holds no images. */
export async function openParquetImages(path: string): Promise<ParquetImages | undefined> {
  const file = await openParquet(path);
  const fields = file.schema.fields as Field<DataType>[];
  const candidates = fields.filter(holdsImages).map(({ name }) => name);
  if (candidates.length === 0) return undefined;
  const imageColumn =
    candidates.length === 1 ? candidates[0] : candidates.find((name) => /^(image|img)$/i.test(name));
  if (imageColumn === undefined)
    throw new UserError(
      `${path} has images in ${candidates.map(quoted).join(' and ')}. Call the right column "image".`,
    );
  const table = { source: path, names: fields.map(({ name }) => name), hasHeader: true };

  function labelColumn(given?: string | number): string {
    const possible = fields
      .filter(({ type }) => DataType.isInt(type) || DataType.isBool(type) || isTextType(type))
      .map(({ name }) => name);
    const chosen =
      given === undefined
        ? possible.filter((name) => possible.length === 1 || /^(labels?|class)$/i.test(name))
        : [table.names[chosenColumn(table, '--label', String(given))]];
    if (chosen.length === 1 && possible.includes(chosen[0])) return chosen[0];
    throw new UserError(
      `Say with --label which column of ${path} holds the classes, as whole numbers or text. ${describeColumns(table)}`,
    );
  }

  async function* read(column?: string): ReturnType<ParquetImages['read']> {
    const names = column === undefined ? undefined : classNames(file.schema, column);
    const labelOf = (value: string | number | bigint | null): string | undefined => {
      // Hugging Face gives the test images of a competition the class -1.
      if (value === null || value === '') return undefined;
      return names ? names[Number(value)] : nameIn(String(value));
    };
    let row = 0;
    const columns = [imageColumn as string, column ?? []].flat();
    for await (const batch of file.batches({ columns, rows: ROWS_AT_ONCE })) {
      const [images, labels] = columns.map((name) => batch.getChild(name));
      const contents = images?.getChild('bytes') ?? images;
      yield Array.from({ length: batch.numRows }, (_, i) => {
        const [source, content] = [
          `${path}:${row++}`,
          (contents?.get(i) as Uint8Array | null) ?? new Uint8Array(),
        ];
        const item =
          content.length > MAX_ITEM_BYTES ? tooLarge().of(source) : { source, content: content.slice() };
        return { item, label: labels ? labelOf(labels.get(i) as string | null) : undefined };
      });
    }
  }
  return { path, rows: file.rows, imageColumn, labelColumn, read };
}
