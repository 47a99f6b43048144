// Applies a table's encoding to raw rows. Numbers are rounded as float32 arithmetic rounds them, so an exported model
// computes the very same inputs, and takes the same side at each of a tree's thresholds.
import {
  type ColumnEncoding,
  dateIn,
  indexBySpelling,
  layoutOf,
  type TableLayout,
  termsIn,
} from '@millrace/core/internal';

/** NaN or the empty text where it is missing. */
export type Value = number | string;

type Column<Kind> = Extract<ColumnEncoding, { kind: Kind }>;
type Scaling = Pick<Column<'number'>, 'mean' | 'deviation'>;

/** Writes one value's inputs into zeros, and says whether it was there. */
type Writer = (value: Value, inputs: Float32Array, at: number) => boolean;

const { fround } = Math;
/** A value far outside the training rows' must not become infinite. */
const FARTHEST = fround(1e30);

const scaled = (value: number, { mean, deviation }: Scaling): number =>
  Math.max(-FARTHEST, Math.min(FARTHEST, fround(value - mean) / deviation));

function numberWriter(column: Column<'number'>): Writer {
  const codes = column.codes && new Map(column.codes.map((code, place) => [code, place + 1]));
  return (value, inputs, at) => {
    const number = fround(value as number);
    inputs[at] = scaled(number, column);
    const place = codes?.get(number);
    if (place) inputs[at + place] = 1;
    return true;
  };
}

function textWriter({ categories, terms }: Column<'text'>): Writer {
  const placeOf = categories.length > 0 ? indexBySpelling(categories) : () => undefined;
  // Another file's column may hold only those categories that look like numbers.
  const codes = new Map(categories.map((category, place) => [fround(Number(category)), place]));
  const termPlaces = new Map(terms?.known.map((term, i) => [term, categories.length + i]));
  return (value, inputs, at) => {
    const place = typeof value === 'string' ? placeOf(value) : codes.get(fround(value));
    if (place !== undefined) inputs[at + place] = 1;
    if (!terms) return true;
    for (const term of termsIn(String(value), terms.kind)) {
      const termPlace = termPlaces.get(term);
      if (termPlace !== undefined) inputs[at + termPlace] = 1;
    }
    return true;
  };
}

/** `fields` keeps the parts of the row's dates, for the time that has passed since an earlier column's. */
function dateWriter(
  column: Column<'date'>,
  index: number,
  layout: TableLayout,
  fields: Float32Array,
): Writer {
  const [{ field: first, input: from }, { input: to }] = layout.starts.slice(index, index + 2);
  const own = layout.inputs.slice(from, to);
  return (value, inputs, at) => {
    const date = dateIn(String(value), column.order);
    column.parts.forEach(({ part }, i) => (fields[first + i] = date?.[part] ?? NaN));
    own.forEach((input, i) => {
      const field = fields[input.field];
      // NaN gives 0.
      if (input.kind === 'sine')
        inputs[at + i] = Math.sin((2 * Math.PI * field) / input.period + input.phase) || 0;
      else if (input.kind === 'scaled')
        inputs[at + i] =
          scaled(input.minus === undefined ? field : fround(field - fields[input.minus]), input) || 0;
    });
    return !Number.isNaN(fields[first]);
  };
}

/** A function that writes all the rows' inputs into zeros, `width` for each. */
export function rowWriter(
  columns: readonly ColumnEncoding[],
): (rows: readonly ArrayLike<Value>[], inputs: Float32Array, width: number) => void {
  const layout = layoutOf(columns);
  const fields = new Float32Array(layout.fields.length);
  const starts = layout.starts.map(({ input }) => input);
  const writers = columns.map((column, i) =>
    column.kind === 'number'
      ? numberWriter(column)
      : column.kind === 'text'
        ? textWriter(column)
        : dateWriter(column, i, layout, fields),
  );
  return (rows, inputs, width) =>
    rows.forEach((row, place) => {
      const at = place * width;
      fields.fill(NaN);
      for (let i = 0; i < writers.length; i++) {
        const value = row[i];
        const isThere = value !== '' && !Number.isNaN(value) && writers[i](value, inputs, at + starts[i]);
        if (!isThere && columns[i].missing) inputs[at + starts[i + 1] - 1] = 1;
      }
    });
}
