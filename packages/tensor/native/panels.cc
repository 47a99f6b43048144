// A tile of 6 rows by 2 vectors stays in registers while k runs over a panel of b. Every output is summed in order
// of k, wherever its tile falls, so the split into tiles and threads changes no bit.
#include "panels.h"

#include <algorithm>

#include "transpose.h"

namespace millrace {
namespace {

struct Tile {
  Index k;
  Matrix a;
  const float* panel;
  Index panelStride;
  const float* start;  // what the sums begin from, or null for zero
  Index startStride;
  float* c;
  Index cStride;
  bool relu;
  float leak;
};

template <int Rows, int Vectors>
inline __attribute__((always_inline)) void multiplyTile(const Tile& tile) {
  Vec sums[Rows][Vectors];
#pragma GCC unroll 6
  for (int row = 0; row < Rows; row++) {
    for (int v = 0; v < Vectors; v++) {
      sums[row][v] = tile.start ? load(tile.start + row * tile.startStride + v * kLanes) : Vec{};
    }
  }
  const float *a = tile.a.data, *panel = tile.panel;
  const Index rowStride = tile.a.rowStride, columnStride = tile.a.columnStride, panelStride = tile.panelStride;
#pragma GCC unroll 4
  for (Index left = tile.k; left > 0; left--, a += columnStride, panel += panelStride) {
#pragma GCC unroll 6
    for (int row = 0; row < Rows; row++) {
      Vec factor = splat(a[row * rowStride]);
      for (int v = 0; v < Vectors; v++) sums[row][v] += factor * load(panel + v * kLanes);
    }
  }
  float* const c = tile.c;
  const Index cStride = tile.cStride;
  auto finish = [&](auto activation) {
#pragma GCC unroll 6
    for (int row = 0; row < Rows; row++) {
      for (int v = 0; v < Vectors; v++) store(c + row * cStride + v * kLanes, activation(sums[row][v]));
    }
  };
  if (!tile.relu) finish([](Vec sum) { return sum; });
  else if (tile.leak == 0) finish([](Vec sum) { return atLeast(sum, Vec{}); });
  else finish([leak = tile.leak](Vec sum) { return sum < 0.f ? sum * leak : sum; });
}

constexpr void (*kTiles[kTileRows][2])(const Tile&) = {
    {multiplyTile<1, 1>, multiplyTile<1, 2>}, {multiplyTile<2, 1>, multiplyTile<2, 2>},
    {multiplyTile<3, 1>, multiplyTile<3, 2>}, {multiplyTile<4, 1>, multiplyTile<4, 2>},
    {multiplyTile<5, 1>, multiplyTile<5, 2>}, {multiplyTile<6, 1>, multiplyTile<6, 2>},
};

// A tile whose columns end inside a vector goes through a buffer of full width.
void multiplyRaggedTile(const Tile& tile, Index rows, Index columns) {
  float buffer[kTileRows * kPanel];
  for (Index row = 0; tile.start && row < rows; row++) {
    const float* start = tile.start + row * tile.startStride;
    eachVector(0, columns, [&](auto at) { store(buffer + row * kPanel + at.at, at.get(start)); });
  }
  kTiles[rows - 1][columns > kLanes]({tile.k, tile.a, tile.panel, tile.panelStride, tile.start ? buffer : nullptr,
                                      kPanel, buffer, kPanel, tile.relu, tile.leak});
  for (Index row = 0; row < rows; row++) {
    eachVector(0, columns, [&](auto at) { at.put(tile.c + row * tile.cStride, load(buffer + row * kPanel + at.at)); });
  }
}

inline __attribute__((always_inline)) void tileAt(const Product& p, Index row, Index rows, Index column, Matrix a,
                                                  const float* panel, Index panelStride) {
  const Index columns = std::min(kPanel, p.n - column);
  float* c = p.c + row * p.cStride + column;
  const Index startStride = p.accumulate ? p.cStride : p.biasStride;
  const float* start = p.accumulate ? c : p.bias ? p.bias + row * startStride + column : nullptr;
  auto tile = [&] { return Tile{p.k, a, panel, panelStride, start, startStride, c, p.cStride, p.relu, p.leak}; };
  if (rows == kTileRows && columns == kPanel) multiplyTile<kTileRows, 2>(tile());
  else if (columns % kLanes == 0) kTiles[rows - 1][columns > kLanes](tile());
  else multiplyRaggedTile(tile(), rows, columns);
}

// A tile of one or two rows takes as long as one of four, so the last two strips share their rows.
Index stripRows(Index left) {
  return left <= kTileRows ? left : left < 2 * kTileRows - 2 ? divideUp(left, 2) : kTileRows;
}

}  // namespace

void packPanel(Matrix b, Index k, Index columns, float* panel) {
  Index row = 0;
  if (columns < kPanel) {
    std::fill_n(panel, k * kPanel, 0.f);
  } else if (b.columnStride == 1) {
    for (; row < k; row++) std::memcpy(panel + row * kPanel, b.from(row, 0).data, kPanel * sizeof(float));
  } else {
    for (; row + kShortLanes <= k; row += kShortLanes) {
      for (Index column = 0; column < kPanel; column += kShortLanes) {
        transposeSquare<kPanel>(b.from(row, column).data, b.columnStride, panel + row * kPanel + column);
      }
    }
  }
  for (; row < k; row++) {
    for (Index column = 0; column < columns; column++) panel[row * kPanel + column] = *b.from(row, column).data;
  }
}

Panels pack(Matrix b, Index k, Index n, float* room) {
  for (Index column = 0; column < n; column += kPanel) {
    packPanel(b.from(0, column), k, std::min(kPanel, n - column), room + column * k);
  }
  return {room, kPanel, k};
}

void multiplyTileAt(const Product& p, Index row, Index column, Matrix a, const float* panel) {
  const Index rows = std::min(kTileRows, p.m - row);
  // With constant strides, the loop needs fewer instructions.
  const bool isInterleaved = a.rowStride == 1 && a.columnStride == kTileRows;
  if (isInterleaved) tileAt(p, row, rows, column, {a.data, 1, kTileRows}, panel, kPanel);
  else tileAt(p, row, rows, column, a, panel, kPanel);
}

void multiplyPanels(const Product& product, Panels b, std::initializer_list<Prefetcher*> upcoming) {
  const Product p = product;
  // As few rows as stay in the first-level cache meet all the panels; or, of a transposed a, all rows each panel.
  const Index rowsAtOnce = p.a.columnStride == 1 ? 2 * kTileRows : p.m;
  for (Index top = 0, bottom; top < p.m; top = bottom) {
    bottom = p.m - top < rowsAtOnce + kTileRows ? p.m : top + rowsAtOnce;
    for (Index column = 0; column < p.n; column += kPanel) {
      for (Index row = top, rows; row < bottom; row += rows) {
        rows = stripRows(bottom - row);
        for (Prefetcher* one : upcoming) one->turn();
        tileAt(p, row, rows, column, p.a.from(row, 0), b.data + column * b.columnStep, b.rowStride);
      }
    }
  }
}

}  // namespace millrace
