// Whether the classes of image files are their folders or stand in a table beside them.
import { type Manifest, type Split, UserError } from '@millrace/core';
import { SPLITS } from '@millrace/core/internal';
import { endsInSplit, splitInName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import { countOne, type Counts } from '../examples/classes.js';
import { wordsOf } from '../inputs/column-names.js';
import { nameIn, quoted } from '../table/cells.js';
import { spellingsIn } from '../table/spellings.js';
import { columnFinder, isIndex, listed } from '../table/table-file.js';
import { type Placed, placeImages } from './folders.js';
import {
  evidentLabelColumn,
  ImageIndex,
  labelColumnOf,
  type LabelTable,
  placeByTables,
  readLabelTables,
} from './label-tables.js';

export interface ClassChoices {
  /** The column of classes in a table that lists the images, or in a Parquet file: its name, or its index from 0. */
  readonly label?: string | number;
  /** The folders are the classes, whatever a table says. */
  readonly classFolders?: boolean;
}

export interface FoundImages {
  /** By source, the split of the input that each came from. */
  readonly images: ReadonlyMap<string, Split>;
  readonly tables: ReadonlyMap<string, Split>;
  /** The files that hold the tables. */
  readonly tableFiles: readonly SourceFile[];
}

export interface ImageClasses {
  readonly placed: Map<string, Placed>;
  /** The tables that gave them. */
  readonly tables: readonly string[];
  readonly notes: readonly string[];
}

const STORAGE_WORD = /^(images?|imgs?|photos|pictures|parts?|batch|chunk|shard)$/;

const isSplitName = (name: string): boolean => splitInName(name) !== undefined && endsInSplit(name);

/** Unlike `train` and `test`, or `images_part_1` and `images_part_2`. */
function areClasses(names: readonly string[]): boolean {
  const isStorage = (name: string): boolean =>
    STORAGE_WORD.test(wordsOf(name).findLast((word) => !/\d/.test(word)) ?? '');
  const stems = new Set(names.map((name) => name.replace(/\d+/g, '')));
  return names.length > 1 && !names.every(isSplitName) && !(stems.size === 1 && names.every(isStorage));
}

/** Whether the column divides the images as their folders do. */
function agrees(
  { imageColumn, rows }: LabelTable,
  column: number,
  index: ImageIndex,
  placed: Map<string, Placed>,
): boolean {
  const pairs = rows.flatMap(({ cells }) => {
    const sources = index.named(cells[imageColumn]);
    const folder = sources.length === 1 && placed.get(sources[0])?.label;
    return folder ? [[folder, nameIn(cells[column])]] : [];
  });
  const { size } = new Set(pairs.map((pair) => pair.join('\0')));
  return [0, 1].every((side) => new Set(pairs.map((pair) => pair[side])).size === size);
}

async function asSpelt(
  { images, tables, tableFiles }: FoundImages,
  inputs: Manifest['inputs'],
  choices: ClassChoices,
): Promise<ImageClasses> {
  const label = choices.label?.toString();
  const sourcesIn = (split: Split): string[] =>
    [...images.keys()].filter((source) => images.get(source) === split);
  const placed = new Map(SPLITS.flatMap((split) => [...placeImages(sourcesIn(split), inputs[split], split)]));
  const byFolders = { placed, tables: [], notes: [] };
  if (choices.classFolders || images.size === 0) return byFolders;
  const folders = [...new Set(Array.from(placed.values(), (each) => each.label))];
  const isOptional = areClasses(folders) && label === undefined;
  const index = new ImageIndex(tables.size > 0 ? images : new Map());
  const found = await readLabelTables(tableFiles, [...tables.keys()], index, { label, isOptional });

  if (isOptional) {
    for (const labels of found) {
      const column = evidentLabelColumn(labels);
      if (column === undefined || agrees(labels, column, index, placed)) continue;
      const { source, names, hasHeader } = labels.table;
      throw new UserError(
        `${source} gives the images other classes than their folders do. ` +
          `Add --label ${hasHeader ? quoted(names[column]) : column} to take its classes, or --class-folders for those of the folders.`,
      );
    }
    const notes = found.map(
      ({ table }) => `The classes are the folders. --label would take them from ${table.source}.`,
    );
    return { ...byFolders, notes };
  }
  if (found.length === 0) {
    if (label !== undefined)
      throw new UserError('--label names a column, but no CSV file among the inputs lists the images.');
    if (folders.length < 2 || areClasses(folders)) return byFolders;
    throw new UserError(
      `The images are in the folders ${listed(folders)}, which seem to be splits or parts, not classes. Put each class in a folder of its own ` +
        "inside them, or add a CSV file of the images' names and classes. If they are classes, add --class-folders.",
    );
  }
  // A competition's test.csv is its train.csv without the label.
  const widest = Math.max(...found.map(({ table }) => table.names.length));
  const labelled = found.filter((labels) => {
    const { names } = labels.table;
    if (names.length === widest) return true;
    if (label === undefined) return evidentLabelColumn(labels) !== undefined;
    return !isIndex(label) && columnFinder(names)(label) !== undefined;
  });
  const chosen = labelled.map((labels) => ({ labels, column: labelColumnOf(labels, label) }));
  return {
    placed: placeByTables(chosen, index, tables),
    tables: labelled.map(({ table }) => table.source),
    notes: chosen.map(({ labels: { table, imageColumn, otherRows }, column }) => {
      const [image, classes] = [imageColumn, column].map((at) => quoted(table.names[at]));
      const lacking = otherRows > 0 ? ` Rows whose image is not there: ${otherRows}.` : '';
      return `${table.source} names the images in ${image}, and their classes in ${classes}.${lacking}`;
    }),
  };
}

/** `train/Cat` and `test/cat` are one class, as they would be in a table. */
export async function classesOf(...given: Parameters<typeof asSpelt>): Promise<ImageClasses> {
  const { placed, tables, notes } = await asSpelt(...given);
  const counts: Counts = new Map();
  for (const { label } of placed.values()) countOne(counts, label);
  const { usual } = spellingsIn('', counts);
  for (const [source, { label, split }] of placed)
    if (usual(label) !== label) placed.set(source, { label: usual(label), split });
  const other = [...counts.keys()].find((name) => usual(name) !== name);
  const merged =
    other === undefined
      ? []
      : [`Spellings of a class are merged: ${quoted(other)} counts as ${quoted(usual(other))}.`];
  return { placed, tables, notes: [...notes, ...merged] };
}
