#include "cross_entropy.h"

#include <cmath>

#include "largest.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr double kWorkPerLogit = 48;

bool isKept(const Classified& batch, Index row) {
  return batch.labels[row] >= 0 && batch.labels[row] < batch.classes;
}

}  // namespace

double crossEntropy(const Classified& batch, float* logSums) {
  const Index classes = batch.classes;
  inRanges(batch.rows, 1, classes * kWorkPerLogit, [&](Index begin, Index end) {
    for (Index row = begin; row < end; row++) {
      const float* logits = batch.logits + row * classes;
      float largest = largestOf(logits, classes);
      Vec sums{};
      eachVector(0, classes, [&](auto at) { sums += at.only(exponential(at.get(logits) - largest)); });
      logSums[row] = largest + std::log(sumLanes(sums));
    }
  });
  double total = 0;
  for (Index row = 0; row < batch.rows; row++) {
    if (isKept(batch, row)) total += logSums[row] - batch.logits[row * classes + batch.labels[row]];
  }
  return total;
}

void crossEntropyBackward(const Classified& batch, const float* logSums, float scale, float* gradient) {
  const Index classes = batch.classes;
  inRanges(batch.rows, 1, classes * kWorkPerLogit, [&](Index begin, Index end) {
    for (Index row = begin; row < end; row++) {
      const float* logits = batch.logits + row * classes;
      float* out = gradient + row * classes;
      if (!isKept(batch, row)) {
        std::fill_n(out, classes, 0.f);
        continue;
      }
      float logSum = logSums[row];
      eachVector(0, classes, [=](auto at) { at.put(out, exponential(at.get(logits) - logSum) * scale); });
      out[batch.labels[row]] -= scale;
    }
  });
}

float takeLoss(float* logits, Index classes, Index label, float scale) {
  if (label < 0 || label >= classes) {
    std::fill_n(logits, classes, 0.f);
    return 0;
  }
  const float labelled = logits[label], largest = largestOf(logits, classes);
  Vec sums{};
  eachVector(0, classes, [&](auto at) {
    Vec share = at.only(exponential(at.get(logits) - largest));
    at.put(logits, share);
    sums += share;
  });
  const float total = sumLanes(sums), factor = scale / total;
  eachVector(0, classes, [=](auto at) { at.put(logits, at.get(logits) * factor); });
  logits[label] -= scale;
  return std::log(total) + (largest - labelled);
}

bool isCorrect(const float* logits, Index classes, Index label) {
  if (label < 0 || label >= classes || logits[label] != largestOf(logits, classes)) return false;
  return std::find(logits, logits + label, logits[label]) == logits + label;
}

Index countCorrect(const Classified& batch) {
  Index correct = 0;
  for (Index row = 0; row < batch.rows; row++) {
    correct += isCorrect(batch.logits + row * batch.classes, batch.classes, batch.labels[row]);
  }
  return correct;
}

}  // namespace millrace
