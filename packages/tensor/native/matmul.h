#pragma once

#include "simd.h"

namespace millrace {

// A view of row-major memory, or of its transpose: one of the two strides is 1.
struct Matrix {
  const float* data;
  Index rowStride, columnStride;

  Matrix transposed() const { return {data, columnStride, rowStride}; }
  Matrix from(Index row, Index column) const {
    return {data + row * rowStride + column * columnStride, rowStride, columnStride};
  }
};

inline Matrix rowMajor(const float* data, Index stride) { return {data, stride, 1}; }

// c[m, n] = a[m, k] b[k, n], with what can be done in the same pass.
struct Product {
  Index m, n, k;
  Matrix a;
  float* c;
  Index cStride;
  const float* bias = nullptr;  // [n], added to every row
  bool accumulate = false;      // add to c, in place of the bias
  bool relu = false;
  float* aRowSums = nullptr;  // [m]: the bias gradient, when a is a transposed output gradient
  float leak = 0;             // with relu, the slope below zero
};

// On the thread pool.
void multiply(const Product& product, Matrix b);

}  // namespace millrace
