// The gradients are taken while a slice's logits exist, which saves computing them a second time.
#include "head_loss.h"

#include <numeric>
#include <vector>

#include "cross_entropy.h"
#include "matmul.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr double kWorkPerLogit = 48;

}  // namespace

double headLoss(const HeadLoss& head) {
  const Index width = head.width, classes = head.classes;
  const Matrix weight = rowMajor(head.weight, width), slopes = rowMajor(head.logits, classes);
  std::vector<float> losses(head.rows);
  for (Index first = 0; first < head.rows; first += head.sliceRows) {
    const Index rows = std::min(head.sliceRows, head.rows - first);
    const Matrix input = rowMajor(head.input + first * width, width);
    multiply(Product{rows, classes, width, input, head.logits, classes}.inBf16(head.isBf16), weight.transposed());
    inRanges(rows, 1, classes * kWorkPerLogit, [&](Index begin, Index end) {
      for (Index row = begin; row < end; row++) {
        losses[first + row] = takeLoss(head.logits + row * classes, classes, head.labels[first + row], head.scale);
      }
    });
    if (!head.inputGradient) continue;
    const Product forInput{rows, width, classes, slopes, head.inputGradient + first * width, width};
    multiply(forInput.inBf16(head.isBf16), weight);
    Product forWeight{classes, width, rows, slopes.transposed(), head.weightGradient, width};
    forWeight.accumulate = first > 0;
    multiply(forWeight.inBf16(head.isBf16), input);
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace millrace
