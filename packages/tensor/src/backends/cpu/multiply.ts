// A matrix product in plain JavaScript. Nine sums at a time, over packed rows, is what fits V8's registers.
const TILE = 3;

/** A matrix in `values`, whose element [row, column] is at `row * rowStride + column * columnStride`. */
export interface Strided {
  readonly values: Float32Array;
  readonly rows: number;
  readonly rowStride: number;
  readonly columnStride: number;
}

/** [rows / TILE, depth, TILE], with zeros past the last row. */
function packed({ values, rows, rowStride, columnStride }: Strided, depth: number): Float64Array {
  const panels = new Float64Array(Math.ceil(rows / TILE) * TILE * depth);
  for (let row = 0; row < rows; row++) {
    const [from, to] = [row * rowStride, (row - (row % TILE)) * depth + (row % TILE)];
    for (let k = 0; k < depth; k++) panels[to + k * TILE] = values[from + k * columnStride];
  }
  return panels;
}

/** Writes left [M, depth] times the transpose of right [N, depth] into output [M, N]. */
export function multiply(left: Strided, right: Strided, depth: number, output: Float32Array): void {
  const a = packed(left, depth);
  const b = packed(right, depth);
  const width = right.rows;
  for (let row = 0; row < left.rows; row += TILE) {
    for (let column = 0; column < width; column += TILE) {
      // prettier-ignore
      let s00 = 0, s01 = 0, s02 = 0, s10 = 0, s11 = 0, s12 = 0, s20 = 0, s21 = 0, s22 = 0;
      const end = (row + TILE) * depth;
      // prettier-ignore
      for (let i = row * depth, j = column * depth; i < end; i += TILE, j += TILE) {
        const b0 = b[j], b1 = b[j + 1], b2 = b[j + 2];
        let x = a[i];
        s00 += x * b0; s01 += x * b1; s02 += x * b2;
        x = a[i + 1];
        s10 += x * b0; s11 += x * b1; s12 += x * b2;
        x = a[i + 2];
        s20 += x * b0; s21 += x * b1; s22 += x * b2;
      }
      // Rows past the last fall outside the output, where a typed array ignores a write.
      const at = row * width + column;
      // prettier-ignore
      {
        output[at] = s00; output[at + width] = s10; output[at + 2 * width] = s20;
        if (column + 1 === width) continue;
        output[at + 1] = s01; output[at + width + 1] = s11; output[at + 2 * width + 1] = s21;
        if (column + 2 === width) continue;
        output[at + 2] = s02; output[at + width + 2] = s12; output[at + 2 * width + 2] = s22;
      }
    }
  }
}
