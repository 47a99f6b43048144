// Both operands are rounded as they are packed. A slice of a's depth stays in the second-level cache, and meets one
// panel of b after another in the first. The slices depend on k alone, so no bit depends on threads or vector width.
#include "matmul_bf16.h"

#include "bf16.h"
#include "panels.h"
#include "transpose.h"
#include "widen.h"

namespace millrace {
namespace {

constexpr Index kRows = kPairTileRows;
// A panel of the deepest slice is 24 KB at 16 lanes.
constexpr Index kMostDepth = 384, kDepthStep = 32, kMostPairs = kMostDepth / 2;
// Packed rows and strips lie an odd number of cache lines apart, so that they spread over the cache's sets.
constexpr Index kRowStride = kMostPairs + kLine, kStripStride = kRows * kMostPairs + kLine;
// A tile lets the prefetchers ask for a few lines this often.
constexpr Index kPairsInTurn = 64;

// Rows that run along the depth, to [rows][kRowStride].
void packRows(const float* from, Index stride, Index rows, Index depth, Pair* to) {
  for (Index row = 0; row < rows; row++) pairAlong(from + row * stride, depth, to + row * kRowStride);
}

// Rows of `count` floats that run across the depth, to strips of [pairs][Width]. Zeros fill up the last vector.
template <Index Width>
void packStrips(const float* from, Index stride, Index depth, Index count, Pair* to) {
  constexpr Index kPiece = std::min(Width, kLanes);
  for (Index row = 0; row < depth; row += 2, from += 2 * stride, to += Width) {
    const bool isAlone = row + 1 == depth;
    eachVector(0, count, [=](auto at) {
      for (Index ahead : {4, 5}) __builtin_prefetch(from + ahead * stride + at.at);
      const Bits pairs = pairedLanes(at.get(from), isAlone ? Vec{} : at.get(from + stride));
      for (Index lane = 0; lane < kLanes; lane += kPiece) {
        const size_t place = at.at + lane;
        std::memcpy(to + place / Width * kStripStride + place % Width, reinterpret_cast<const Pair*>(&pairs) + lane,
                    kPiece * sizeof(Pair));
      }
    });
  }
}

// To [pairs][kPanel].
void packPairPanel(Matrix b, Index depth, Index columns, float* panel) {
  if (b.columnStride == 1) return packStrips<kPanel>(b.data, b.rowStride, depth, columns, asPairs(panel));
  alignas(64) float rows[kShortLanes * kRowStride];
  for (Index column = 0; column < divideUp(columns, kLanes) * kLanes; column += kShortLanes) {
    const Index count = std::clamp<Index>(columns - column, 0, kShortLanes);
    packRows(b.from(0, column).data, b.columnStride, count, depth, asPairs(rows));
    std::fill(rows + count * kRowStride, rows + kShortLanes * kRowStride, 0.f);
    for (Index pair = 0; 2 * pair < depth; pair += kShortLanes) {
      transposeSquare<kPanel>(rows + pair, kRowStride, panel + pair * kPanel + column);
    }
  }
}

// Of the values as they are, not rounded.
void addRowSums(const Product& p) {
  if (!p.accumulate) std::fill_n(p.aRowSums, p.m, 0.f);
  for (Index column = 0; column < p.k; column++) {
    const float* from = p.a.from(0, column).data;
    float* const sums = p.aRowSums;
    if (p.a.rowStride == 1) eachVector(0, p.m, [=](auto at) { at.put(sums, at.get(sums) + at.get(from)); });
    else for (Index row = 0; row < p.m; row++) sums[row] += from[row * p.a.rowStride];
  }
}

struct Upcoming {
  Prefetcher panel, slice;
};

// The tile of c at [top, left]. Element [row, pair] of a is at row * RowStep + pair * PairStep.
template <Index RowStep, Index PairStep, int Vectors>
void multiplyTile(const Product& p, Index top, Index left, const Pair* a, const Pair* panel, Upcoming& upcoming) {
  const Index rows = std::min(kRows, p.m - top), columns = std::min(kPanel, p.n - left), cStride = p.cStride;
  float* const c = p.c + top * cStride + left;
  const Index startStride = p.accumulate ? cStride : p.biasStride;
  const float* const start = p.accumulate ? c : p.bias ? p.bias + top * startStride + left : nullptr;
  // c is not touched until the sums are done, and by then it has come.
  for (Index row = 0; row < rows; row++) {
    for (Index column : {Index(0), columns - 1}) {
      __builtin_prefetch(c + row * cStride + column, 1);
      if (p.biasStride && start) __builtin_prefetch(start + row * startStride + column);
    }
  }

  Vec sums[kRows][Vectors] = {};
  for (Index pairs = divideUp(p.k, 2); pairs > 0; pairs -= kPairsInTurn) {
    upcoming.panel.turn();
    upcoming.slice.turn();
    Index count = std::min(pairs, kPairsInTurn);
    do {
#pragma GCC unroll 8
      for (int row = 0; row < kRows; row++) {
        const Bits factor = splat(a[row * RowStep]);
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; v++) sums[row][v] = addProduct(sums[row][v], factor, load(panel + v * kLanes));
      }
      a += PairStep, panel += kPanel;
    } while (--count);
  }

  auto finish = [=, relu = p.relu, leak = p.leak](Index row, auto at, Vec sum) {
    if (start) sum += at.get(start + row * startStride);
    if (relu) sum = sum < 0.f ? (leak == 0 ? Vec{} : sum * leak) : sum;
    at.put(c + row * cStride, sum);
  };
  const bool isWhole = rows == kRows && columns == Vectors * kLanes;
  float ragged[kRows][kPanel];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; row++) {
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; v++) {
      if (isWhole) finish(row, Whole{v * kLanes}, sums[row][v]);
      else store(ragged[row] + v * kLanes, sums[row][v]);
    }
  }
  for (Index row = 0; !isWhole && row < rows; row++) {
    eachVector(0, columns, [&](auto at) { finish(row, at, load(ragged[row] + at.at)); });
  }
}

// By whether a is packed in strips, and whether the tile is two vectors wide.
constexpr decltype(&multiplyTile<1, kRows, 1>) kTiles[2][2] = {
    {multiplyTile<kRowStride, 1, 1>, multiplyTile<kRowStride, 1, 2>},
    {multiplyTile<1, kRows, 1>, multiplyTile<1, kRows, 2>},
};

// `nextDepth` more columns of a follow.
template <class Value>
void multiplySlice(const Product& p, MatrixOf<Value> b, Index nextDepth) {
  thread_local Scratch scratch;
  const Index paddedRows = divideUp(p.m, kLanes) * kLanes, strips = divideUp(p.m, kRows);
  float* const room = scratch.take(paddedRows * kRowStride);
  const bool isInStrips = p.a.columnStride != 1;
  if (isInStrips) {
    packStrips<kRows>(p.a.data, p.a.columnStride, p.k, p.m, asPairs(room));
  } else {
    packRows(p.a.data, p.a.rowStride, p.m, p.k, asPairs(room));
    std::fill(room + p.m * kRowStride, room + strips * kRows * kRowStride, 0.f);
  }
  if (p.aRowSums) addRowSums(p);

  alignas(64) float panel[kMostPairs * kPanel], wide[kMostDepth * kPanel];
  const Index stride = isInStrips ? kStripStride : kRows * kRowStride;
  const Index turns = strips * std::max<Index>(1, divideUp(p.k, 2 * kPairsInTurn));
  const Prefetcher nextSlice(p.a.from(0, p.k), p.m, nextDepth, turns * divideUp(p.n, kPanel));
  Upcoming upcoming{nextSlice, nextSlice};
  for (Index left = 0; left < p.n; left += kPanel) {
    const Index columns = std::min(kPanel, p.n - left);
    packPairPanel(asFloats(b.from(0, left), p.k, columns, wide), p.k, columns, panel);
    upcoming.panel = left + kPanel < p.n ? Prefetcher(b.from(0, left + kPanel), p.k, kPanel, turns)
                                         : Prefetcher(b.from(p.k, 0), nextDepth, kPanel, turns);
    const auto tile = kTiles[isInStrips][p.n - left > kLanes];
    for (Index strip = 0; strip < strips; strip++) {
      tile(p, strip * kRows, left, asPairs(room) + strip * stride, asPairs(panel), upcoming);
    }
  }
}

template <class Value>
void multiplyInSlices(const Product& product, MatrixOf<Value> b) {
  const FlushDenormals flush;
  const Index slices = std::max<Index>(1, divideUp(product.k, kMostDepth));
  eachSlice(product, b, divideUp(product.k, slices * kDepthStep) * kDepthStep, multiplySlice<Value>);
}

}  // namespace

void multiplyBf16(const Product& product, Matrix b) { multiplyInSlices(product, b); }
void multiplyBf16(const Product& product, MatrixOf<Bf16> b) { multiplyInSlices(product, b); }

}  // namespace millrace
