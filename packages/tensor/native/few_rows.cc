// Such a product waits for memory, so the weight is read once and where it lies. A thread walks through eight distant
// stretches of it at once, each of which the processor fetches ahead. One core of an EPYC reads 25 GB/s that way,
// 19 GB/s along one stretch, and less with prefetch instructions.
#include "few_rows.h"

#include "dot.h"
#include "thread_pool.h"
#include "widen.h"

namespace millrace {
namespace {

constexpr Index kMostRows = 4, kStretches = 8;
// In a shallower product, adding up the lanes outweighs packing.
constexpr Index kLeastDepth = 32;
// Reading a value from memory takes as long as this many multiply-adds in a blocked product.
constexpr double kWorkPerWeight = 8;

void finish(const Product& p, Index row, Index column, float sum) {
  float& cell = p.c[row * p.cStride + column];
  if (p.accumulate) sum += cell;
  else if (p.bias) sum += p.bias[row * p.biasStride + column];
  cell = !p.relu || !(sum < 0) ? sum : p.leak == 0 ? 0 : sum * p.leak;
}

template <class Value>
void multiplyColumns(const Product& p, MatrixOf<Value> b, Index begin, Index end) {
  const Index each = divideUp(end - begin, kStretches);
  for (Index first = begin; first < begin + each; first++) {
    const Value* weights[kStretches];
    for (Index i = 0; i < kStretches; i++) weights[i] = b.from(0, std::min(first + i * each, end - 1)).data;
    for (Index row = 0; row < p.m; row++) {
      const float* input = p.a.from(row, 0).data;
      Vec sums[kStretches] = {};
      eachVector(0, p.k, [&](auto at) {
        const Vec x = at.get(input);
#pragma GCC unroll 8
        for (Index i = 0; i < kStretches; i++) sums[i] += x * valuesAt(weights[i], at);
      });
#pragma GCC unroll 8
      for (Index i = 0; i < kStretches; i++) {
        if (first + i * each < end) finish(p, row, first + i * each, foldLanes(sums[i]));
      }
    }
  }
}

}  // namespace

bool hasFewRows(const Product& p, Index bRowStride) {
  return p.m <= kMostRows && p.k >= kLeastDepth && p.a.columnStride == 1 && bRowStride == 1 && !p.isBf16 && !p.aRowSums;
}

template <class Value>
void multiplyFewRows(const Product& p, MatrixOf<Value> b) {
  inRanges(p.n, kLine, p.k * kWorkPerWeight, [&](Index begin, Index end) { multiplyColumns(p, b, begin, end); });
}

template void multiplyFewRows(const Product&, Matrix);
template void multiplyFewRows(const Product&, MatrixOf<Bf16>);

}  // namespace millrace
