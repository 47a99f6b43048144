// A tile of 6 rows by 2 vectors stays in registers while k runs over a packed panel of b. Every output is
// summed in order of k, wherever its tile falls, so the split into tiles and threads changes no bit.
#include "matmul.h"

#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr Index kTileRows = 6, kPanel = 2 * kLanes;
// A packed block of b is 256 KB, to stay in the second-level cache.
constexpr Index kBlockDepth = 256, kBlockColumns = 256;
// Floats per k in a packed strip of a transposed a: kTileRows, rounded up to whole vectors.
constexpr Index kStrip = 8;

struct Tile {
  Index k;
  Matrix a;
  const float* panel;
  const float* start;  // what the sums begin from, or null for zero
  Index startStride;
  float* c;
  Index cStride;
  bool relu;
};

template <int Rows, int Vectors>
void multiplyTile(const Tile& tile) {
  Vec sums[Rows][Vectors];
#pragma GCC unroll 6
  for (int row = 0; row < Rows; row++) {
    for (int v = 0; v < Vectors; v++) {
      sums[row][v] = tile.start ? load(tile.start + row * tile.startStride + v * kLanes) : Vec{};
    }
  }
  const float *a = tile.a.data, *panel = tile.panel;
  const Index rowStride = tile.a.rowStride, columnStride = tile.a.columnStride;
#pragma GCC unroll 2
  for (Index left = tile.k; left > 0; left--, a += columnStride, panel += kPanel) {
#pragma GCC unroll 6
    for (int row = 0; row < Rows; row++) {
      Vec factor = splat(a[row * rowStride]);
      for (int v = 0; v < Vectors; v++) sums[row][v] += factor * load(panel + v * kLanes);
    }
  }
  float* const c = tile.c;
  const Index cStride = tile.cStride;
  const bool relu = tile.relu;
#pragma GCC unroll 6
  for (int row = 0; row < Rows; row++) {
    for (int v = 0; v < Vectors; v++) {
      store(c + row * cStride + v * kLanes, relu ? atLeast(sums[row][v], Vec{}) : sums[row][v]);
    }
  }
}

constexpr void (*kTiles[kTileRows][2])(const Tile&) = {
    {multiplyTile<1, 1>, multiplyTile<1, 2>}, {multiplyTile<2, 1>, multiplyTile<2, 2>},
    {multiplyTile<3, 1>, multiplyTile<3, 2>}, {multiplyTile<4, 1>, multiplyTile<4, 2>},
    {multiplyTile<5, 1>, multiplyTile<5, 2>}, {multiplyTile<6, 1>, multiplyTile<6, 2>},
};

// A tile whose columns end inside a vector goes through a buffer of full width.
void multiplyRaggedTile(const Tile& tile, Index rows, Index columns) {
  float buffer[kTileRows * kPanel] = {};
  for (Index row = 0; tile.start && row < rows; row++) {
    std::copy_n(tile.start + row * tile.startStride, columns, buffer + row * kPanel);
  }
  kTiles[rows - 1][columns > kLanes]({tile.k, tile.a, tile.panel, buffer, kPanel, buffer, kPanel, tile.relu});
  for (Index row = 0; row < rows; row++) std::copy_n(buffer + row * kPanel, columns, tile.c + row * tile.cStride);
}

// Turns a square of kLanes rows into kLanes rows of a panel.
inline void transposeSquare(const float* from, Index stride, float* to) {
#ifdef __AVX2__
  for (Index half = 0; half < 8; half += 4) {
    auto pair = [&](Index row) {
      __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(from + row * stride + half));
      return _mm256_insertf128_ps(low, _mm_loadu_ps(from + (row + 4) * stride + half), 1);
    };
    __m256 r0 = pair(0), r1 = pair(1), r2 = pair(2), r3 = pair(3);
    __m256 low01 = _mm256_unpacklo_ps(r0, r1), low23 = _mm256_unpacklo_ps(r2, r3);
    __m256 high01 = _mm256_unpackhi_ps(r0, r1), high23 = _mm256_unpackhi_ps(r2, r3);
    store(to + (half + 0) * kPanel, _mm256_shuffle_ps(low01, low23, 0x44));
    store(to + (half + 1) * kPanel, _mm256_shuffle_ps(low01, low23, 0xee));
    store(to + (half + 2) * kPanel, _mm256_shuffle_ps(high01, high23, 0x44));
    store(to + (half + 3) * kPanel, _mm256_shuffle_ps(high01, high23, 0xee));
  }
#else
  for (Index i = 0; i < kLanes; i++) {
    for (Index j = 0; j < kLanes; j++) to[i * kPanel + j] = from[j * stride + i];
  }
#endif
}

void packPanel(Matrix b, Index k, Index columns, float* panel) {
  Index row = 0;
  if (columns < kPanel) {
    std::fill_n(panel, k * kPanel, 0.f);
  } else if (b.columnStride == 1) {
    for (; row < k; row++) std::memcpy(panel + row * kPanel, b.from(row, 0).data, kPanel * sizeof(float));
  } else {
    for (; row + kLanes <= k; row += kLanes) {
      transposeSquare(b.from(row, 0).data, b.columnStride, panel + row * kPanel);
      transposeSquare(b.from(row, kLanes).data, b.columnStride, panel + row * kPanel + kLanes);
    }
  }
  for (; row < k; row++) {
    for (Index column = 0; column < columns; column++) panel[row * kPanel + column] = *b.from(row, column).data;
  }
}

// Gathers a tile's rows of a, of which `available` exist, and adds each one's sum to `sums` if that is given.
Matrix packStrip(Matrix a, Index k, Index available, float* strip, float* sums) {
  Index rows = std::min(available, kTileRows);
  bool wholeVectors = a.rowStride == 1 && available >= kStrip;
  Vec totals[kStrip / kLanes] = {};
  for (Index column = 0; column < k; column++) {
    const float* from = a.from(0, column).data;
    float* to = strip + column * kStrip;
    if (wholeVectors) {
      for (Index v = 0; v < kStrip; v += kLanes) store(to + v, load(from + v));
    } else {
      for (Index row = 0; row < kStrip; row++) to[row] = row < rows ? from[row * a.rowStride] : 0;
    }
  }
  if (sums) {
    for (Index column = 0; column < k; column++) {
      for (Index v = 0; v < kStrip / kLanes; v++) totals[v] += load(strip + column * kStrip + v * kLanes);
    }
    for (Index row = 0; row < rows; row++) sums[row] += totals[row / kLanes][row % kLanes];
  }
  return {strip, 1, kStrip};
}

// One thread's rectangle of the output.
void multiplyRectangle(const Product& whole, Matrix b, Index top, Index bottom, Index left, Index right) {
  thread_local Scratch scratch;
  float* packed = scratch.take(kBlockDepth * kBlockColumns);
  for (Index column = left; column < right; column += kBlockColumns) {
    for (Index depth = 0; depth == 0 || depth < whole.k; depth += kBlockDepth) {
      Product block = whole;
      block.m = bottom - top;
      block.n = std::min(kBlockColumns, right - column);
      block.k = std::min(kBlockDepth, whole.k - depth);
      block.a = whole.a.from(top, depth);
      block.c += top * whole.cStride + column;
      if (whole.bias) block.bias += column;
      block.accumulate = whole.accumulate || depth > 0;
      block.relu = whole.relu && depth + block.k == whole.k;
      block.aRowSums = whole.aRowSums && column == 0 ? whole.aRowSums + top : nullptr;
      pack(b.from(depth, column), block.k, block.n, packed);
      multiplyPacked(block, packed);
    }
  }
}

}  // namespace

Index packedSize(Index k, Index n) { return k * divideUp(n, kPanel) * kPanel; }

void pack(Matrix b, Index k, Index n, float* packed) {
  for (Index column = 0; column < n; column += kPanel) {
    packPanel(b.from(0, column), k, std::min(kPanel, n - column), packed + column * k);
  }
}

void multiplyPacked(const Product& product, const float* packed) {
  thread_local Scratch scratch;
  const Product& p = product;
  float* strip = p.a.columnStride != 1 || p.aRowSums ? scratch.take(p.k * kStrip) : nullptr;
  if (p.aRowSums && !p.accumulate) std::fill_n(p.aRowSums, p.m, 0.f);
  for (Index row = 0; row < p.m; row += kTileRows) {
    Index rows = std::min(kTileRows, p.m - row);
    Matrix a = p.a.from(row, 0);
    if (strip) a = packStrip(a, p.k, p.m - row, strip, p.aRowSums ? p.aRowSums + row : nullptr);
    for (Index column = 0; column < p.n; column += kPanel) {
      Index columns = std::min(kPanel, p.n - column);
      float* c = p.c + row * p.cStride + column;
      const float* start = p.accumulate ? c : p.bias ? p.bias + column : nullptr;
      Tile tile{p.k, a, packed + column * p.k, start, p.accumulate ? p.cStride : 0, c, p.cStride, p.relu};
      if (columns % kLanes == 0) kTiles[rows - 1][columns > kLanes](tile);
      else multiplyRaggedTile(tile, rows, columns);
    }
  }
}

void multiply(const Product& product, Matrix b) {
  const Index m = product.m, n = product.n;
  int parts = partsFor(double(m) * n * product.k);
  // The grid whose rectangles read the least of a and b.
  int down = parts;
  auto readBy = [&](int rowParts) { return divideUp(m, rowParts) + divideUp(n, parts / rowParts); };
  for (int candidate = parts - 1; candidate >= 1; candidate--) {
    if (parts % candidate == 0 && readBy(candidate) < readBy(down)) down = candidate;
  }
  int across = parts / down;
  inParts(parts, [&](int part) {
    int y = part / across, x = part % across;
    multiplyRectangle(product, b, partStart(m, kTileRows, y, down), partStart(m, kTileRows, y + 1, down),
                      partStart(n, kPanel, x, across), partStart(n, kPanel, x + 1, across));
  });
}

}  // namespace millrace
