// Sums of floats along an axis, and of rows by id.
#include "reduce.cuh"

// input [rows, width] gives sums [rows].
KERNEL sumRows(int lanes, int rows, int width, const float* input, float* sums) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float sum = row.sum([&](int at, int) { return input[at]; });
  if (row.lane == 0) sums[row.index] = sum;
}

// input [outer, rows, inner] gives sums [outer, inner], which are the `columns`.
KERNEL sumColumns(Columns columns, int inner, const float* input, Dropout dropout, float* sums) {
  columns.sum({sums}, [&](int row, int column, float* sum) {
    const int at = (column / inner * columns.rows + row) * inner + column % inner;
    sum[0] += input[at] * dropout.factor(at);
  });
}

// A scatter-add in a fixed order: segment s sums the rows places[offsets[s]] up to places[offsets[s + 1]] of
// `values` [, width]. With `right` [, width], it sums their outer products with its rows instead.
// A warp takes 32 columns of a segment, or a whole block does where segments are long.
KERNEL sumSegments(int segments, int width, int areLong, const int* offsets, const int* places, const float* values,
                   const float* right, float* sums) {
  const int columns = right ? width * width : width, bands = ceilDivide(columns, kLanes);
  const int job = areLong ? blockIdx.x : blockIdx.x * kWarps + warpIndex(), segment = job / bands;
  if (segment >= segments) return;
  const int column = job % bands * kLanes + laneIndex(), own = right ? column / width : column, other = column % width;
  float sum = 0;
  if (column < columns) {
    const int end = offsets[segment + 1];
#pragma unroll 4
    for (int entry = offsets[segment] + (areLong ? warpIndex() : 0); entry < end; entry += areLong ? kWarps : 1) {
      const int start = places[entry] * width;
      sum += values[start + own] * (right ? right[start + other] : 1);
    }
  }
  if (areLong) sum = sumOverWarps(sum);
  if (column < columns && (!areLong || warpIndex() == 0)) sums[segment * columns + column] = sum;
}
