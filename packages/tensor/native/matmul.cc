// A large product, cut into blocks that fit the caches and shared among the threads. panels.cc or
// matmul_bf16.cc does the arithmetic.
#include "matmul.h"

#include <atomic>

#include "bf16.h"
#include "elementwise.h"
#include "few_rows.h"
#include "matmul_bf16.h"
#include "panels.h"
#include "thread_pool.h"
#include "transpose.h"
#include "widen.h"

namespace millrace {
namespace {

// A block of a stays in the second-level cache, and a panel of b of the same depth in the first.
constexpr Index kBlockRows = 264, kBlockDepth = 256, kDeepestBlock = 320;
// A b of up to this many floats is packed whole instead, and a streams past it.
constexpr Index kSmallB = 65536;
// A c of up to this many floats is summed by groups of k, each a step at a time. Too few groups do not repay
// passing their sums between cores.
constexpr Index kSmallC = 32768, kGroupDepth = 256, kLeastGroups = 4, kMostGroups = 16, kStepDepth = 64;
// Up to this many columns, a row-major a is read where it lies.
constexpr Index kWorthInterleaving = 64;

// The rows of a as the tiles read them: each strip of kTileRows lies `stride` floats after the one before.
struct Strips {
  Matrix first;
  Index stride;
  Matrix at(Index row) const { return {first.data + row / kTileRows * stride, first.rowStride, first.columnStride}; }
};

Strips inPlace(Matrix a) { return {a, a.rowStride * kTileRows}; }

// A strip's rows in whole vectors. Each column is moved at this width, and the next overwrites the excess.
constexpr Index kMoved = 8;
// Columns that are moved together, and strips that are summed together.
constexpr Index kAtOnce = 4;

// Adds up the rows of interleaved strips, several strips at once so that no addition waits for another.
void sumStrips(const Product& p, const float* packed, Index stride) {
  const Index strips = divideUp(p.m, kTileRows);
  for (Index first = 0; first < strips; first += kAtOnce) {
    ShortVec totals[kAtOnce][kMoved / kShortLanes] = {};
    for (Index column = 0; column < p.k; column++) {
      for (Index i = 0; i < kAtOnce; i++) {
        const float* from = packed + std::min(first + i, strips - 1) * stride + column * kTileRows;
        for (Index v = 0; v < kMoved / kShortLanes; v++) totals[i][v] += load<ShortVec>(from + v * kShortLanes);
      }
    }
    for (Index row = first * kTileRows; row < std::min(p.m, (first + kAtOnce) * kTileRows); row++) {
      Index lane = row % kTileRows;
      float total = totals[row / kTileRows - first][lane / kShortLanes][lane % kShortLanes];
      p.aRowSums[row] = (p.accumulate ? p.aRowSums[row] : 0) + total;
    }
  }
}

// Gathers a into strips of [k][kTileRows], reading it in the order of its memory.
Strips interleave(const Product& p) {
  thread_local Scratch scratch;
  const Index m = p.m, k = p.k;
  const Matrix a = p.a;
  // An odd number of lines apart, since a power of two would crowd the strips into a few cache sets.
  const Index stride = (divideUp(k * kTileRows + kMoved, kLine) | 1) * kLine;
  float* const packed = scratch.take(divideUp(m, kTileRows) * stride);
  // Vectors move the whole strips of the whole columns. Past the last row of a transposed a lies its next column, so
  // there the last strip is whole too, in all columns but the last.
  const bool isTransposed = a.rowStride == 1 && a.columnStride >= kMoved;
  const Index readableRows = isTransposed ? m + kMoved - 1 : a.columnStride == 1 ? m : 0;
  const Index wholeStrips = readableRows >= kMoved ? (readableRows - kMoved) / kTileRows + 1 : 0;
  const Index wholeColumns = isTransposed ? std::max<Index>(0, k - 1) : k / kShortLanes * kShortLanes;
  if (isTransposed) {
    for (Index first = 0; first < wholeColumns; first += kAtOnce) {
      const Index columns = std::min(kAtOnce, wholeColumns - first);
      for (Index strip = 0; strip < wholeStrips; strip++) {
        const float* from = a.from(strip * kTileRows, first).data;
        float* to = packed + strip * stride + first * kTileRows;
        for (Index column = 0; column < columns; column++, from += a.columnStride, to += kTileRows) {
          if (strip % 2 == 0) __builtin_prefetch(from + 2 * kAtOnce * a.columnStride);
          for (Index v = 0; v < kMoved; v += kShortLanes) store(to + v, load<ShortVec>(from + v));
        }
      }
    }
  } else {
    for (Index strip = 0; strip < wholeStrips; strip++) {
      for (Index column = 0; column < wholeColumns; column += kShortLanes) {
        const float* from = a.from(strip * kTileRows, column).data;
        float* to = packed + strip * stride + column * kTileRows;
        for (Index row = kMoved; row < kMoved + kTileRows; row++) __builtin_prefetch(from + row * a.rowStride);
        for (Index v = kMoved - kShortLanes; v >= 0; v -= kShortLanes) {
          transposeSquare<kTileRows>(from + v * a.rowStride, a.rowStride, to + v);
        }
      }
    }
  }
  for (Index top = 0, strip = 0; top < m; top += kTileRows, strip++) {
    for (Index column = strip < wholeStrips ? wholeColumns : 0; column < k; column++) {
      for (Index row = 0; row < kTileRows; row++) {
        packed[strip * stride + column * kTileRows + row] = top + row < m ? *a.from(top + row, column).data : 0;
      }
    }
  }
  if (p.aRowSums) sumStrips(p, packed, stride);
  return {{packed, 1, kTileRows}, stride};
}

bool needsInterleaving(const Product& p) { return p.a.columnStride != 1 || p.aRowSums; }

// A product whose a fits the second-level cache. Each panel of b is packed just before its use.
// `nextDepth` more columns of a follow.
template <class Value>
void multiplyBlock(const Product& p, MatrixOf<Value> b, Index nextDepth) {
  alignas(64) float panel[kDeepestBlock * kPanel], wide[kDeepestBlock * kPanel];
  Strips a = needsInterleaving(p) || p.n > kWorthInterleaving ? interleave(p) : inPlace(p.a);
  const Index strips = divideUp(p.m, kTileRows);
  Prefetcher nextBlock(p.a.from(0, p.k), p.m, nextDepth, tilesOf(p.m, p.n));
  for (Index column = 0; column < p.n; column += kPanel) {
    const Index columns = std::min(kPanel, p.n - column);
    packPanel(asFloats(b.from(0, column), p.k, columns, wide), p.k, columns, panel);
    // After the last panel comes the first of the next slice of k. Asking for memory past the end does no harm.
    const auto next = column + kPanel < p.n ? b.from(0, column + kPanel) : b.from(p.k, 0);
    Prefetcher nextPanel(next, p.k, kPanel, strips);
    for (Index row = 0; row < p.m; row += kTileRows) {
      const float* nextTile = p.c + column + (row + kTileRows < p.m ? (row + kTileRows) * p.cStride : kPanel);
      for (Index i = 0; i < kTileRows; i++) {
        __builtin_prefetch(nextTile + i * p.cStride, 1);
        __builtin_prefetch(nextTile + i * p.cStride + kPanel - 1, 1);
      }
      nextPanel.turn();
      nextBlock.turn();
      multiplyTileAt(p, row, column, a.at(row), panel);
    }
  }
}

Product rectangleOf(Product p, Index top, Index bottom, Index left, Index right) {
  p.m = bottom - top;
  p.n = right - left;
  p.a = p.a.from(top, 0);
  p.c += top * p.cStride + left;
  if (p.bias) p.bias += top * p.biasStride + left;
  p.aRowSums = p.aRowSums && left == 0 ? p.aRowSums + top : nullptr;
  return p;
}

template <class Value>
void multiplyInDepths(const Product& whole, MatrixOf<Value> b) {
  // Slices of equal depth, but for row sums: they are added up slice by slice, so the depth decides their bits.
  Index slices = std::max<Index>(1, divideUp(whole.k, kDeepestBlock));
  Index step = whole.aRowSums ? kBlockDepth : divideUp(whole.k, slices * kLanes) * kLanes;
  eachSlice(whole, b, step, multiplyBlock<Value>);
}

// All of b is packed once, and a streams past it.
void multiplyBySmall(const Product& p, Matrix b) {
  thread_local Scratch scratch;
  const Panels panels = pack(b, p.k, p.n, scratch.take(packedSize(p.k, p.n)));
  constexpr Index kRows = 2 * kTileRows;
  for (Index top = 0; top < p.m; top += kRows) {
    const Index bottom = std::min(p.m, top + kRows);
    Prefetcher nextRows(p.a.from(bottom, 0), std::min(kRows, p.m - bottom), p.k, tilesOf(kRows, p.n));
    multiplyPanels(rectangleOf(p, top, bottom, 0, p.n), panels, {&nextRows});
  }
}

// A small layer's weight gradient over many rows. Cutting c would have each thread read all of a or of b, which
// other cores wrote. So groups of rows have sums of their own: their number, and so every bit, depends on k alone.
bool isDeep(const Product& p, Matrix b) {
  return p.a.rowStride == 1 && b.columnStride == 1 && p.k >= kLeastGroups * kGroupDepth && p.m * p.n <= kSmallC &&
         p.cStride == p.n && !p.bias && !p.accumulate && !p.relu && !p.aRowSums;
}

void multiplyDeep(const Product& p, Matrix b) {
  const Index groups = std::min(kMostGroups, p.k / kGroupDepth), size = p.m * p.n;
  thread_local Scratch sumScratch;
  float* const sums = sumScratch.take(groups * size);
  inTasks(groups, double(size) * p.k / groups, [&](Index group, auto next) {
    thread_local Scratch scratch;
    float* const room = scratch.take(packedSize(kStepDepth, p.n));
    for (; group >= 0; group = next()) {
      const Index first = p.k * group / groups, end = p.k * (group + 1) / groups;
      for (Index at = first; at < end; at += kStepDepth) {
        const Index depth = std::min(kStepDepth, end - at), ahead = std::min(kStepDepth, p.k - at - depth);
        Prefetcher nextA(p.a.from(0, at + depth), p.m, ahead, tilesOf(p.m, p.n));
        Prefetcher nextB(b.from(at + depth, 0), ahead, p.n, tilesOf(p.m, p.n));
        multiplyPanels({p.m, p.n, depth, p.a.from(0, at), sums + group * size, p.n, nullptr, at > first},
                       pack(b.from(at, 0), depth, p.n, room), {&nextA, &nextB});
      }
    }
  });
  sumRows(sums, groups, size, 1, p.c);
}

template <class Value>
void multiplyInRectangles(const Product& product, MatrixOf<Value> b) {
  constexpr bool kIsFloat = std::is_same_v<Value, float>;
  const bool isBf16 = product.isBf16;
  const Index m = product.m, n = product.n, tileRows = isBf16 ? kPairTileRows : kTileRows;
  int parts = partsFor(double(m) * n * product.k);
  // The grid whose rectangles read the least of a and b.
  int down = parts;
  auto readBy = [&](int rowParts) { return divideUp(m, rowParts) + divideUp(n, parts / rowParts); };
  for (int candidate = parts - 1; candidate >= 1; candidate--) {
    if (parts % candidate == 0 && readBy(candidate) < readBy(down)) down = candidate;
  }
  int across = parts / down;
  const bool isSmall =
      kIsFloat && !isBf16 && !needsInterleaving(product) && product.k * divideUp(n, across) <= kSmallB;
  if (!isSmall) down *= divideUp(m, kBlockRows * down);
  // After its first rectangle a thread takes whichever is next, so a slow core does fewer.
  std::atomic<int> next{parts};
  inParts(parts, [&](int part) {
    for (int at = part; at < down * across; at = next++) {
      int y = at / across, x = at % across;
      Index top = partStart(m, tileRows, y, down), bottom = partStart(m, tileRows, y + 1, down);
      Index left = partStart(n, kPanel, x, across), right = partStart(n, kPanel, x + 1, across);
      if (top == bottom || left == right) continue;
      Product rectangle = rectangleOf(product, top, bottom, left, right);
      if (isBf16) multiplyBf16(rectangle, b.from(0, left));
      else if (!isSmall) multiplyInDepths(rectangle, b.from(0, left));
      else if constexpr (kIsFloat) multiplyBySmall(rectangle, b.from(0, left));
    }
  });
}

}  // namespace

void multiply(const Product& product, Matrix b) {
  if (hasFewRows(product, b.rowStride)) multiplyFewRows(product, b);
  else if (!product.isBf16 && isDeep(product, b)) multiplyDeep(product, b);
  else multiplyInRectangles(product, b);
}

void multiply(const Product& product, MatrixOf<Bf16> b) {
  if (hasFewRows(product, b.rowStride)) multiplyFewRows(product, b);
  else multiplyInRectangles(product, b);
}

}  // namespace millrace
