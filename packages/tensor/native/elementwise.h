#pragma once

#include "simd.h"

namespace millrace {

void add(const float* a, const float* b, float* sum, Index count);
void reluBackward(const float* outputGradient, const float* output, float* inputGradient, Index count);
double sumOfSquares(const float* values, Index count);

}  // namespace millrace
