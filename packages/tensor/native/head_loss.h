// A linear head and its cross-entropy, a slice of rows at a time. N rows, d inputs, V classes.
#pragma once

#include "simd.h"

namespace millrace {

struct HeadLoss {
  Index rows, width, classes, sliceRows;
  const int32_t* labels;  // [N]; a row whose label is not a class is left out
  const float* input;     // [N, d]
  const float* weight;    // [V, d]
  float* logits;          // room for [sliceRows, V]
  float scale;            // of the gradients
  float* inputGradient;   // null if no gradients are wanted
  float* weightGradient;
  bool isBf16 = false;
};

// The summed loss.
double headLoss(const HeadLoss& head);

}  // namespace millrace
