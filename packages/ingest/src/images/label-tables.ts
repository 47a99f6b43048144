// Classes from a table that lists the images, as competitions and Hugging Face's image folders have them.
import { basename, dirname, resolve, sep } from 'node:path';
import { type Split, UserError } from '@millrace/core';
import { spellingKey } from '@millrace/core/internal';
import { splitInName, splitsByName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import { isRowLabel, isSubmission, wordsOf } from '../inputs/column-names.js';
import { detached, readDelimited } from '../inputs/delimited.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import { missingTest, nameIn, quoted } from '../table/cells.js';
import { delimitedTable } from '../table/delimited-table.js';
import { chosenColumn, describeColumns, isIndex, type TableFile, unnamed } from '../table/table-file.js';
import { isImageName } from './decode.js';
import type { Placed } from './folders.js';

const LABEL_NAMES = ['label', 'labels', 'class', 'category', 'target'];
const isMissing = missingTest();

export const isLabelTableName = (source: string): boolean =>
  /\.(csv|tsv)(\.gz|\.zstd?)?$/i.test(source) && !isSubmission(basename(source));

/** A table, and its rows that name an image. */
export interface LabelTable {
  readonly table: TableFile;
  readonly imageColumn: number;
  readonly rows: readonly { readonly cells: readonly string[]; readonly line: number }[];
  /** Those whose image is not there. */
  readonly otherRows: number;
}

const withoutExtension = (path: string): string => (isImageName(path) ? path.replace(/\.\w+$/, '') : path);
const partsOf = (path: string): string[] => withoutExtension(path).normalize().split(/[\\/]/);

function sharedLength(a: readonly string[], b: readonly string[]): number {
  const differs = a.findIndex((part, i) => part !== b[i]);
  return differs < 0 ? a.length : differs;
}

function best<T>(all: readonly T[], score: (each: T) => number): T[] {
  const scores = all.map(score);
  const most = scores.reduce((a, b) => Math.max(a, b), -Infinity);
  return all.filter((_, i) => scores[i] === most);
}

export class ImageIndex {
  /** By name without folders or extension. */
  private readonly byStem = new Map<string, string[]>();

  /** `splits` has the split of each image's input. */
  constructor(readonly splits: ReadonlyMap<string, Split>) {
    for (const source of splits.keys()) {
      const stem = ImageIndex.stemOf(source);
      if (!this.byStem.get(stem)?.push(source)) this.byStem.set(stem, [source]);
    }
  }

  private static stemOf(path: string): string {
    return partsOf(path).at(-1) as string;
  }

  named(cell: string): readonly string[] {
    return this.byStem.get(ImageIndex.stemOf(cell)) ?? [];
  }
}

async function readTable(
  stream: InputStream<SourceFile>,
  images: ImageIndex,
  label?: string,
): Promise<LabelTable | undefined> {
  const reader = readDelimited(stream);
  try {
    const names = label === undefined || isIndex(label) ? LABEL_NAMES : [label];
    const table = await delimitedTable(stream.source, reader, { isMissing, names });
    const rows: LabelTable['rows'][number][] = [];
    let count = 0;
    for await (const piece of table.pieces([...table.names.keys()])) {
      count += piece.rows.length;
      for (const { cells, line } of piece.rows as LabelTable['rows'])
        if (cells.some((cell) => images.named(cell).length > 0))
          rows.push({ cells: cells.map(detached), line });
    }
    const matches = table.names.map((name, column) =>
      isRowLabel(name) || (table.hasHeader && name === unnamed(0))
        ? 0
        : new Set(rows.map(({ cells }) => cells[column]).filter((cell) => images.named(cell).length > 0))
            .size,
    );
    const [imageColumn] = best([...matches.keys()], (column) => matches[column]);
    if (table.names.length < 2 || matches[imageColumn] < Math.min(count, images.splits.size) / 2)
      return undefined;
    const own = rows.filter(({ cells }) => images.named(cells[imageColumn]).length > 0);
    return { table, imageColumn, rows: own, otherRows: count - own.length };
  } finally {
    await reader.return(undefined);
  }
}

/** The tables among `sources` that list the images. With `isOptional`, one that cannot be read lists none. */
export async function readLabelTables(
  files: readonly SourceFile[],
  sources: readonly string[],
  images: ImageIndex,
  { label, isOptional }: { readonly label?: string; readonly isOptional: boolean },
): Promise<LabelTable[]> {
  const [wanted, tables] = [new Set(sources), [] as LabelTable[]];
  for await (const stream of streamsOf(files)) {
    if (!wanted.delete(stream.source)) continue;
    const table = await readTable(stream, images, label).catch((error: unknown) => {
      if (!isOptional || !(error instanceof UserError)) throw error;
    });
    if (table) tables.push(table);
    if (wanted.size === 0) break;
  }
  return tables;
}

/** The one that is called so, or else the only other column, if its values repeat. */
export function evidentLabelColumn({ table, imageColumn, rows }: LabelTable): number | undefined {
  const others = [...table.names.keys()].filter(
    (column) => column !== imageColumn && !(table.hasHeader && table.names[column] === unnamed(0)),
  );
  const called = others.filter((column) => LABEL_NAMES.includes(table.names[column].toLowerCase()));
  if (called.length === 1) return called[0];
  const repeats =
    others.length === 1 && new Set(rows.map(({ cells }) => cells[others[0]])).size < rows.length;
  return repeats ? others[0] : undefined;
}

export function labelColumnOf(labels: LabelTable, given?: string): number {
  const { table } = labels;
  const column = given === undefined ? evidentLabelColumn(labels) : chosenColumn(table, '--label', given);
  if (column !== undefined) return column;
  throw new UserError(
    `${table.source} lists the images. Say with --label which of its columns holds their classes. ${describeColumns(table)}`,
  );
}

/** Each listed image's class, and its split: that of its input, its folder or its table, whichever holds it out. */
export function placeByTables(
  tables: readonly { readonly labels: LabelTable; readonly column: number }[],
  images: ImageIndex,
  tableSplits: ReadonlyMap<string, Split>,
): Map<string, Placed> {
  const training = [...images.splits].flatMap(([source, split]) => (split === 'train' ? source : []));
  const byFolder = new Map(
    splitsByName(training, { arePhotos: true }).map((split, i) => [training[i], split]),
  );
  const ownSplit = (source: string): Split => byFolder.get(source) ?? (images.splits.get(source) as Split);
  const said = tables.map(({ labels: { table } }) => {
    const given = tableSplits.get(table.source);
    return given === 'train' ? splitInName(wordsOf(basename(table.source)).join(' ')) : given;
  });
  const leavesTraining = said.some((split = 'train') => split === 'train');
  const placed = new Map<string, Placed>();
  for (const [at, { labels, column }] of tables.entries()) {
    const { table, imageColumn, rows } = labels;
    const folder = resolve(dirname(table.source)).split(sep);
    const tableSplit = (leavesTraining && said[at]) || 'train';
    for (const { cells, line } of rows) {
      const [name, cell] = [cells[imageColumn], cells[column]];
      // NA is more likely a class than the label of an image that someone listed.
      if (cell !== 'NA' && isMissing(cell)) continue;
      // train/7.png and test/7.png have one name: the cell's folders decide, then the table's place and its name.
      let found = images.named(name);
      for (const score of [
        (source: string) => sharedLength(partsOf(name).reverse(), partsOf(source).reverse()),
        (source: string) => sharedLength(folder, resolve(source).split(sep)),
        (source: string) => Number(ownSplit(source) === tableSplit),
        (source: string) => Number(source.endsWith(name)),
      ])
        if (found.length > 1) found = best(found, score);
      const [source, label] = [found[0], nameIn(cell)];
      const fault = (cause: string): UserError =>
        new UserError(`${table.source}, line ${line}: ${quoted(name)} ${cause}.`);
      if (found.length > 1) throw fault(`could be ${found[0]} or ${found[1]}. Write its folder before it`);
      const earlier = placed.get(source);
      if (earlier && spellingKey(earlier.label) !== spellingKey(label))
        throw fault(
          `has the classes ${quoted(earlier.label)} and ${quoted(label)}, and an image can have only one`,
        );
      const splits = [ownSplit(source), tableSplit, earlier?.split];
      placed.set(source, {
        label,
        split: (['test', 'val'] as const).find((split) => splits.includes(split)) ?? 'train',
      });
    }
  }
  return placed;
}
