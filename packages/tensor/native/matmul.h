#pragma once

#include <algorithm>

#include "simd.h"

namespace millrace {

// The upper half of a float32.
struct Bf16 {
  uint16_t bits;
};

// A view of row-major memory, or of its transpose: one of the two strides is 1.
template <class Value>
struct MatrixOf {
  const Value* data;
  Index rowStride, columnStride;

  MatrixOf transposed() const { return {data, columnStride, rowStride}; }
  MatrixOf from(Index row, Index column) const {
    return {data + row * rowStride + column * columnStride, rowStride, columnStride};
  }
};

using Matrix = MatrixOf<float>;

inline Matrix rowMajor(const float* data, Index stride) { return {data, stride, 1}; }
inline MatrixOf<Bf16> rowMajor(const Bf16* data, Index stride) { return {data, stride, 1}; }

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
template <class Value, class Body>
void eachSlice(const Product& whole, MatrixOf<Value> b, Index step, Body body) {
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
void multiply(const Product& product, MatrixOf<Bf16> b);

}  // namespace millrace
