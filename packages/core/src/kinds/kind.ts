// A kind of data that a user defines. Its shard sets describe their own columns, so they open without the user's code.
import { isAsyncFunction } from 'node:util/types';
import type { RecordBatch } from 'apache-arrow';
import { z } from 'zod';
import { UserError } from '../errors.js';
import { damagedManifest } from '../shards/manifest.js';
import type { ShardSet } from '../shards/shard-set.js';
import { COLUMN_TYPE, type Columns, type RowOf, rowsToArrow, rowViews, wordsOf } from './columns.js';

const BUILT_IN = ['games', 'tokens', 'images', 'pairs', 'table', 'graph'];

/** A file or a member of an archive, gunzipped. */
export interface RawFile {
  readonly name: string;
  readonly bytes: Uint8Array;
  /** Decoded as the reader's `encoding` says, with \n for every line ending. */
  readonly text: string;
}

/** A parser that throws has its line or file skipped and listed. One that returns nothing leaves it out on purpose. */
interface Parsers<Row> {
  /** The names of the files to read in a folder or an archive. All but READMEs and licences, unless given. */
  readonly files?: RegExp;
  /** Names the state of the parser. While it stays the same, `convertRows` keeps an earlier conversion's work. */
  readonly version?: string | number;
  /** For files of any size with a record in each line. Blank lines are passed over. */
  parseLine?(line: string, file: Pick<RawFile, 'name'>): Row | readonly Row[] | undefined;
  /** For whole files of up to 32 MB. */
  parse?(file: RawFile): Row | readonly Row[] | undefined | Promise<Row | readonly Row[] | undefined>;
}

export interface KindDefinition<C extends Columns> extends Parsers<RowOf<NoInfer<C>>> {
  readonly name: string;
  readonly columns: C;
  /** The columns that a model is shown, without its labels. Rows that agree in them are never in two splits. */
  readonly content: readonly (keyof NoInfer<C> & string)[];
}

export interface Kind<Row = RowOf<Columns>> extends Parsers<Row> {
  readonly name: string;
  readonly columns: Columns;
  readonly content: readonly string[];
  toArrow(rows: readonly Row[]): RecordBatch;
  /** The rows of a row group, with the columns that were read. Their lists are copies, free to be changed. */
  view(batch: RecordBatch): (row: number) => Row;
  /** Of a row from `view`. It is equal for two rows just if their `content` columns are. */
  contentOf(row: Row): Int32Array;
}

const aboutSchema = z.object({
  columns: z.record(z.string(), z.string()),
  content: z.array(z.string()),
});

function problemWith({ name, columns, content, ...parsers }: KindDefinition<Columns>): string | undefined {
  if (typeof name !== 'string' || !/^[a-z][\w-]*$/i.test(name))
    return 'its name must be a word, such as "events"';
  if (BUILT_IN.includes(name)) return 'a built-in kind has that name';
  if (!aboutSchema.safeParse({ columns, content }).success || content.length === 0)
    return 'it needs `columns`, and `content`: a list of those that a model is shown';
  for (const [column, type] of Object.entries(columns)) {
    if (column === 'source') return 'the column "source" is taken, as it says where each row came from';
    if (!/^[a-z]\w*$/i.test(column)) return `the column name "${column}" must be a word`;
    if (!COLUMN_TYPE.test(type))
      return `the type "${type}" of "${column}" is not text, uint8, int32, float32, float64, or a list such as float32[8] or int32[]`;
  }
  const unknown = content.find((column) => !Object.hasOwn(columns, column));
  if (unknown !== undefined) return `its content "${unknown}" is not among its columns`;
  if (isAsyncFunction((parsers as { parseLine?: unknown }).parseLine))
    return 'its `parseLine` is async, which only `parse` may be';
  return parsers.parse && parsers.parseLine ? 'it has both `parse` and `parseLine`' : undefined;
}

export function defineKind<const C extends Columns>(definition: KindDefinition<C>): Kind<RowOf<C>> {
  const problem = problemWith(definition as unknown as KindDefinition<Columns>);
  if (problem) throw new UserError(`The kind "${definition.name}" cannot be defined: ${problem}.`);
  const { columns } = definition;
  const content = definition.content.toSorted();
  return {
    ...definition,
    content,
    toArrow: (rows) => rowsToArrow(columns, rows),
    view: (batch) => rowViews(columns, batch) as (row: number) => RowOf<C>,
    contentOf: (row) => wordsOf(row, content),
  };
}

/** The kind that a shard set describes, without its parser. `undefined` for the built-in kinds. */
export function kindOf({ folder, manifest }: Pick<ShardSet, 'folder' | 'manifest'>): Kind | undefined {
  if (BUILT_IN.includes(manifest.kind)) return undefined;
  const definition = { ...aboutSchema.safeParse(manifest.about).data, name: manifest.kind };
  if (problemWith(definition as KindDefinition<Columns>)) throw damagedManifest(folder);
  return defineKind(definition as KindDefinition<Columns>);
}
