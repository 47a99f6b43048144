#pragma once

#include "dropout.h"

namespace millrace {

void add(const float* a, const float* b, float* sum, Index count);
void reluBackward(const float* outputGradient, const float* output, float* inputGradient, Index count);
void dropOut(const Dropout& rule, const float* input, float* output, Index count);
// sums[width] = factor * the sum of the table's rows, in their order.
void sumRows(const float* table, Index rows, Index width, float factor, float* sums);
double sumOfSquares(const float* values, Index count);

}  // namespace millrace
