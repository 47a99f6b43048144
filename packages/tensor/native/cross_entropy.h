#pragma once

#include "simd.h"

namespace millrace {

// A row whose label is not a class is left out of every sum and gets a zero gradient.
struct Classified {
  Index rows, classes;
  const float* logits;    // [rows, classes]
  const int32_t* labels;  // [rows]
};

// The summed loss. Fills `logSums` [rows], the log of each row's sum of exponentials.
double crossEntropy(const Classified& batch, float* logSums);
void crossEntropyBackward(const Classified& batch, const float* logSums, float scale, float* gradient);

// One row's loss. Its logits are replaced by their gradient, times `scale`.
float takeLoss(float* logits, Index classes, Index label, float scale);

bool isCorrect(const float* logits, Index classes, Index label);

// How many rows have their first largest logit at the label.
Index countCorrect(const Classified& batch);

}  // namespace millrace
