// Vectors in CSV and the like: a column for each value, or one column of lists such as "[0.5, -1.25]".
import { createReadStream } from 'node:fs';
import { UserError } from '@millrace/core';
import { isIdName, isRowLabel } from '../inputs/column-names.js';
import { readDelimited } from '../inputs/delimited.js';
import { missingTest, nameIn, numberIn, quoted } from '../table/cells.js';
import { delimitedTable } from '../table/delimited-table.js';
import { ColumnSurvey, decimalMarks, survey } from '../table/survey.js';
import { listed, placeIn, type Row, type TableFile, unnamed } from '../table/table-file.js';
import { chooseArray, type ColumnChoice } from './named-arrays.js';
import { inBlocks, requireWidth, type StoredVectors, type Vectors } from './vectors.js';

const isMissing = missingTest();

async function* piecesOf({
  path,
  name,
  encoding,
}: StoredVectors): AsyncGenerator<{ table: TableFile; rows: readonly Row[] }> {
  const reader = readDelimited({ source: name, bytes: createReadStream(path), encoding }, { spaces: true });
  try {
    const table = await delimitedTable(name, reader, { isMissing, names: ['id', 'embedding', 'vector'] });
    for await (const { rows, leftOut } of table.pieces([...table.names.keys()])) {
      // The rows after it would each get the wrong partner.
      if (leftOut.length > 0)
        throw new UserError(`${leftOut[0].source}: ${leftOut[0].detail}. Remove that line.`);
      yield { table, rows };
    }
  } finally {
    await reader.return(undefined);
  }
}

const isList = (column: ColumnSurvey): boolean =>
  /^\[\s*[-+\d.][^]*\]$/.test(String(column.first.text?.cell));

/** The columns of numbers, but for ids, and for whole numbers beside real ones unless they never change. */
function valueColumns(table: TableFile, surveys: readonly ColumnSurvey[]): number[] {
  const numeric = [...surveys.keys()].filter((column) => {
    const [name, { numbers, texts, first }] = [table.names[column], surveys[column]];
    if (isIdName(name) || isRowLabel(name) || (table.hasHeader && name === unnamed(0))) return false;
    if (first.text && !surveys[column].isWhole && numbers > 9 * texts)
      throw new UserError(
        `${placeIn(table, first.text.line)}: ${quoted(first.text.cell)} is not a number. Correct it.`,
      );
    return texts === 0 && numbers > 0;
  });
  const hasReals = numeric.some((column) => !surveys[column].isWhole);
  return numeric.filter(
    (column) => !hasReals || !surveys[column].isWhole || surveys[column].codes.size === 1,
  );
}

export async function openTextVectors(file: StoredVectors, choice: ColumnChoice): Promise<Vectors> {
  const { name } = file;
  let [found, first, rows, surveys] = [
    undefined as TableFile | undefined,
    undefined as Row | undefined,
    0,
    [] as ColumnSurvey[],
  ];
  for await (const piece of piecesOf(file)) {
    if (!found) surveys = piece.table.names.map(() => new ColumnSurvey(piece.table));
    [found, first] = [piece.table, first ?? piece.rows.at(0)];
    survey(surveys, [...surveys.keys()], piece.rows, isMissing);
    rows += piece.rows.length;
  }
  if (!found || !first) throw new UserError(`${name} holds no vectors: it has 0 rows.`);
  const { names, hasHeader } = found;
  const list = chooseArray(
    name,
    names.filter((_, column) => isList(surveys[column])),
    choice,
    'lists of numbers',
  );
  const columns = list === undefined ? valueColumns(found, surveys) : [names.indexOf(list)];
  if (columns.length === 0)
    throw new UserError(`${name} holds no vectors: it has neither a list of numbers nor columns of numbers.`);
  const marks = list === undefined ? decimalMarks(columns.map((column) => surveys[column])) : [];
  const vectorOf = ({ cells }: Row): number[] =>
    list === undefined
      ? columns.map((column, i) => numberIn(cells[column], marks[i]))
      : (String(cells[columns[0]]).match(/[^\s,[\]]+/g) ?? []).map(Number);
  const { length: width } = vectorOf(first);
  requireWidth(name, width);

  async function* vectors(): AsyncGenerator<number[][]> {
    for await (const piece of piecesOf(file)) yield piece.rows.map(vectorOf);
  }
  const used = new Set(columns);
  const others = [...names.keys()].filter((column) => !used.has(column) && !isList(surveys[column]));
  const ids = others.map((column) => {
    async function* read(): AsyncGenerator<string[]> {
      for await (const piece of piecesOf(file)) yield piece.rows.map(({ cells }) => nameIn(cells[column]));
    }
    return [hasHeader && names[column] === unnamed(0) ? 'Unnamed: 0' : names[column], read] as const;
  });
  const rest = others.length > 0 ? ` but ${listed(others.map((column) => names[column]))}` : '';
  return {
    name,
    rows,
    width,
    taken: list === undefined ? `all columns${rest}` : `"${list}"`,
    ids: new Map(ids),
    blocks: (count) => inBlocks({ name, rows, width }, vectors(), count),
  };
}
