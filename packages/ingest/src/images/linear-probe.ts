// How well a few vectors tell their classes apart: ridge regression, scored on each example while it is left out.
import { sum } from '@millrace/core/internal';

/** Added to the diagonal of a Gram matrix whose mean diagonal is 1. */
const RIDGE = 0.5;

/** Centred, and with each feature at a deviation of 1, so that no scale of the whole vector is favoured. */
function standardised(vectors: readonly Float32Array[]): Float64Array[] {
  const rows = vectors.map((vector) => Float64Array.from(vector));
  for (let feature = 0; feature < rows[0].length; feature++) {
    const mean = sum(rows.map((row) => row[feature])) / rows.length;
    const deviation = Math.sqrt(sum(rows.map((row) => (row[feature] - mean) ** 2)) / rows.length);
    for (const row of rows) row[feature] = deviation > 0 ? (row[feature] - mean) / deviation : 0;
  }
  return rows;
}

function dot(a: Float64Array, b: Float64Array): number {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** In place, by Gauss-Jordan elimination. A positive definite matrix needs no pivoting. */
function invert(matrix: Float64Array[]): void {
  for (const [k, pivotRow] of matrix.entries()) {
    const pivot = pivotRow[k];
    pivotRow[k] = 1;
    for (let j = 0; j < pivotRow.length; j++) pivotRow[j] /= pivot;
    for (const row of matrix.filter((other) => other !== pivotRow)) {
      const factor = row[k];
      row[k] = 0;
      for (let j = 0; j < row.length; j++) row[j] -= factor * pivotRow[j];
    }
  }
}

/** Each example's squared error against its one-hot class, under the regression that is fitted to all the others. */
export function leaveOneOutErrors(vectors: readonly Float32Array[], labels: readonly string[]): number[] {
  const rows = standardised(vectors);
  const scale = sum(rows.map((row) => dot(row, row))) / rows.length || 1;
  // The 1 is a constant feature, for the intercept.
  const inverse = rows.map((a, i) =>
    Float64Array.from(rows, (b, j) => dot(a, b) / scale + 1 + (i === j ? RIDGE : 0)),
  );
  invert(inverse);
  const targets = [...new Set(labels)].map((name) =>
    Float64Array.from(labels, (label) => Number(label === name)),
  );
  return inverse.map((row, i) => sum(targets.map((target) => (dot(row, target) / row[i]) ** 2)));
}
