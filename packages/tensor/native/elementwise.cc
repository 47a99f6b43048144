#include "elementwise.h"

#include <numeric>

#include "thread_pool.h"

namespace millrace {

constexpr double kWorkPerValue = 8;

void addScaled(const float* a, const float* b, float factor, float* sum, Index count) {
  eachVectorInParts(count, kWorkPerValue, [=](auto at) { at.put(sum, (a ? at.get(a) : Vec{}) + at.get(b) * factor); });
}

void reluBackward(const float* outputGradient, const float* output, float leak, float* inputGradient, Index count) {
  eachVectorInParts(count, kWorkPerValue, [=](auto at) {
    Vec gradient = at.get(outputGradient);
    at.put(inputGradient, at.get(output) > 0.f ? gradient : leak ? gradient * leak : Vec{});
  });
}

void dropOut(const Dropout& rule, const float* input, float* output, Index count) {
  eachVectorInParts(count, 2 * kWorkPerValue, [=](auto at) { at.put(output, at.get(input) * rule.factors(at.at)); });
}

void sumRows(const float* table, Index rows, Index width, float factor, const std::vector<ColumnSums>& parts) {
  eachVectorOfAll(parts, rows * kWorkPerValue, [=](const ColumnSums& part) {
    return [=, columns = table + part.first](auto at) {
      Vec total{};
      for (Index row = 0; row < rows; row++) total += at.get(columns + row * width);
      at.put(part.sums, total * factor);
    };
  });
}

void sumRows(const float* table, Index rows, Index width, float factor, float* sums) {
  sumRows(table, rows, width, factor, {{0, width, sums}});
}

double sumOfSquares(const float* values, Index count) {
  // Blocks of a fixed size keep the order of the sum the same for any number of threads.
  constexpr Index kBlock = 2048;
  std::vector<double> blocks(divideUp(count, kBlock));
  inRanges(blocks.size(), 1, kBlock * kWorkPerValue, [&](Index begin, Index end) {
    for (Index block = begin; block < end; block++) {
      Vec sums{};
      eachVector(block * kBlock, std::min(count, (block + 1) * kBlock), [&](auto at) {
        Vec value = at.get(values);
        sums += value * value;
      });
      blocks[block] = sumLanes(sums);
    }
  });
  return std::accumulate(blocks.begin(), blocks.end(), 0.0);
}

}  // namespace millrace
