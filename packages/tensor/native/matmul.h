#pragma once

#include <algorithm>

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
  Index biasStride = 0;       // between the bias's rows: with n, it is a residual [m, n]
  bool isBf16 = false;        // round a and b

  Product inBf16(bool asked) const {
    Product product = *this;
    product.isBf16 = asked;
    return product;
  }
};

// Calls body(slice, its rows of b, the next slice's depth) for each `step` of the depth, and once if there is none.
template <class Body>
void eachSlice(const Product& whole, Matrix b, Index step, Body body) {
  Index depth = 0;
  do {
    Product slice = whole;
    slice.k = std::min(step, whole.k - depth);
    slice.a = whole.a.from(0, depth);
    slice.accumulate = whole.accumulate || depth > 0;
    slice.relu = whole.relu && depth + slice.k == whole.k;
    body(slice, b.from(depth, 0), std::min(step, whole.k - depth - slice.k));
  } while ((depth += step) < whole.k);
}

// On the thread pool.
void multiply(const Product& product, Matrix b);

}  // namespace millrace
