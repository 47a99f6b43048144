// A linear head and its cross-entropy, a slice of rows at a time. N rows, d inputs, V classes.
#pragma once

#include "matmul.h"

namespace millrace {

struct HeadLoss {
  Index rows, width, classes, sliceRows;
  const int32_t* labels;  // [N]; a row whose label is not a class is left out
  const float* input;     // [N, d]
  const float* weight;    // [V, d]
  float* logits;          // room for [sliceRows, V]
  float scale;            // of the gradients
  float* inputGradient;   // null if no gradients are wanted
  float* weightGradient;  // null for a frozen weight
  bool isBf16 = false;
  const Bf16* packed = nullptr;  // in place of `weight`
  // up * down is added to the weight.
  struct {
    Index rank;
    const float *down, *up;  // [rank, d], [V, rank]
    float* low;              // room for [sliceRows, rank]
    float* downGradient;     // added to
  } adapter = {};
};

// The summed loss.
double headLoss(const HeadLoss& head);

}  // namespace millrace
