// Files that hold several arrays or columns by name: which of them is a side's vectors.
import { UserError } from '@millrace/core';
import { type Side, SIDES } from '@millrace/core/internal';

export type Columns = Partial<Record<Side, string>>;

export interface ColumnChoice {
  readonly side: Side;
  /** The column or array that the user named. */
  readonly column?: string;
}

/** The one that is named, or is called after its side, or is the only one. `what` is the format's word for them. */
export function chooseArray(
  file: string,
  names: readonly string[],
  { side, column }: ColumnChoice,
  what: string,
): string | undefined {
  const listed = names.length > 0 ? `Its ${what} are ${names.slice(0, 20).join(', ')}` : `It has no ${what}`;
  if (column !== undefined && !names.includes(column))
    throw new UserError(`${file} has no vectors called "${column}" (--${side}-column). ${listed}.`);
  const chosen = column ?? names.find((name) => name.toLowerCase() === side);
  if (chosen === undefined && names.length > 1)
    throw new UserError(`${file}: choose the vectors with --${side}-column. ${listed}.`);
  return chosen ?? names.at(0);
}

/** Whether there is one for each side, under the given names or else under the sides' own. */
export function hasBothSides(names: readonly string[], columns: Columns): boolean {
  const [source, target] = SIDES.map((side) =>
    names.find((name) =>
      columns[side] === undefined ? name.toLowerCase() === side : name === columns[side],
    ),
  );
  return source !== undefined && target !== undefined && source !== target;
}
