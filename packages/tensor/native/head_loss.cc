// The gradients are taken while a slice's logits exist, which saves computing them a second time.
#include "head_loss.h"

#include <numeric>
#include <vector>

#include "cross_entropy.h"
#include "matmul.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr double kWorkPerLogit = 48;

double lossOfAllRows(const HeadLoss& head) {
  const Index width = head.width, classes = head.classes;
  const auto& adapter = head.adapter;
  const Index rank = adapter.rank;
  const Matrix slopes = rowMajor(head.logits, classes), low = rowMajor(adapter.low, rank);
  const Matrix down = rowMajor(adapter.down, width), up = rowMajor(adapter.up, rank);
  auto byWeight = [&](const Product& product, bool transposed) {
    auto by = [&](auto weight) { multiply(product.inBf16(head.isBf16), transposed ? weight.transposed() : weight); };
    head.packed ? by(rowMajor(head.packed, width)) : by(rowMajor(head.weight, width));
  };
  std::vector<float> losses(head.rows);
  for (Index first = 0; first < head.rows; first += head.sliceRows) {
    const Index rows = std::min(head.sliceRows, head.rows - first);
    const Matrix input = rowMajor(head.input + first * width, width);
    byWeight({rows, classes, width, input, head.logits, classes}, true);
    if (rank > 0) {
      multiply({rows, rank, width, input, adapter.low, rank}, down.transposed());
      multiply({rows, classes, rank, low, head.logits, classes, nullptr, true}, up.transposed());
    }
    inRanges(rows, 1, classes * kWorkPerLogit, [&](Index begin, Index end) {
      for (Index row = begin; row < end; row++) {
        losses[first + row] = takeLoss(head.logits + row * classes, classes, head.labels[first + row], head.scale);
      }
    });
    if (!head.inputGradient) continue;
    float* const inputGradient = head.inputGradient + first * width;
    byWeight({rows, width, classes, slopes, inputGradient, width}, false);
    if (rank > 0) {
      multiply({rows, rank, classes, slopes, adapter.low, rank}, up);
      multiply({rows, width, rank, low, inputGradient, width, nullptr, true}, down);
      multiply({rank, width, rows, low.transposed(), adapter.downGradient, width, nullptr, true}, input);
    }
    if (!head.weightGradient) continue;
    Product forWeight{classes, width, rows, slopes.transposed(), head.weightGradient, width};
    forWeight.accumulate = first > 0;
    multiply(forWeight.inBf16(head.isBf16), input);
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace

// Rows that are left out take no part in the products: the others are gathered first.
double headLoss(const HeadLoss& head) {
  const Index width = head.width;
  std::vector<Index> kept;
  std::vector<int32_t> labels;
  for (Index row = 0; row < head.rows; row++) {
    if (head.labels[row] < 0 || head.labels[row] >= head.classes) continue;
    kept.push_back(row);
    labels.push_back(head.labels[row]);
  }
  const Index rows = kept.size();
  if (rows == head.rows) return lossOfAllRows(head);
  thread_local Scratch scratch;
  float* const input = scratch.take(2 * rows * width);
  for (Index i = 0; i < rows; i++) std::copy_n(head.input + kept[i] * width, width, input + i * width);
  HeadLoss gathered = head;
  gathered.rows = rows;
  gathered.labels = labels.data();
  gathered.input = input;
  if (!head.inputGradient) return lossOfAllRows(gathered);
  gathered.inputGradient = input + rows * width;
  const double loss = lossOfAllRows(gathered);
  if (rows == 0 && head.weightGradient) std::fill_n(head.weightGradient, head.classes * width, 0.f);
  std::fill_n(head.inputGradient, head.rows * width, 0.f);
  for (Index i = 0; i < rows; i++) {
    std::copy_n(gathered.inputGradient + i * width, width, head.inputGradient + kept[i] * width);
  }
  return loss;
}

}  // namespace millrace
