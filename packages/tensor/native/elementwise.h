#pragma once

#include <vector>

#include "dropout.h"

namespace millrace {

// sum = a + factor * b, where a null a is zero.
void addScaled(const float* a, const float* b, float factor, float* sum, Index count);
// `leak` is the slope below zero.
void reluBackward(const float* outputGradient, const float* output, float leak, float* inputGradient, Index count);
void dropOut(const Dropout& rule, const float* input, float* output, Index count);
// sums[width] = factor * the sum of the table's rows, in their order.
void sumRows(const float* table, Index rows, Index width, float factor, float* sums);
// The same into several arrays, which divide the columns among them in their order.
struct ColumnSums {
  Index first, count;
  float* sums;
};
void sumRows(const float* table, Index rows, Index width, float factor, const std::vector<ColumnSums>& parts);
double sumOfSquares(const float* values, Index count);

}  // namespace millrace
