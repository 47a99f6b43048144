// Called from src/backends/cpu/kernels.
#include "elementwise.h"
#include "exports.h"
#include "layer_norm.h"
#include "matmul.h"
#include "widen.h"

namespace millrace {
namespace {

Matrix readMatrix(Arguments& in, Index rows, Index columns) {
  const float* data = in.floats(rows, columns);
  return in.flag() ? rowMajor(data, rows).transposed() : rowMajor(data, columns);
}

double callMatMul(Arguments& in) {
  Index m = in.size(), n = in.size(), k = in.size();
  Matrix a = readMatrix(in, m, k), b = readMatrix(in, k, n);
  const Product product{m, n, k, a, in.floats(m, n), n, in.floatsOrNull(n), false, in.flag(), in.floatsOrNull(m)};
  multiply(product.inBf16(in.flag()), b);
  return 0;
}

double callLinear(Arguments& in) {
  Index m = in.size(), n = in.size(), k = in.size();
  Matrix input = rowMajor(in.floats(m, k), k), weight = rowMajor(in.floats(n, k), k);
  const Product product{m, n, k, input, in.floats(m, n), n, in.floatsOrNull(n), false, in.flag(), nullptr, in.real()};
  multiply(product.inBf16(in.flag()), weight.transposed());
  return 0;
}

double callWiden(Arguments& in) {
  const Index entries = in.size(), width = in.size();
  const Bf16* table = in.halves(entries, width);
  const Index rows = in.size();
  float* output = in.floats(rows, width);
  const int32_t* ids = in.flag() ? in.integers(rows) : nullptr;
  for (Index row = 0; row < rows; row++) {
    const Index entry = ids ? ids[row] : row;
    in.require(entry >= 0 && entry < entries, "names a row that the table lacks");
    widen(table + entry * width, width, output + row * width);
  }
  return 0;
}

double callReluBackward(Arguments& in) {
  Index count = in.size();
  float *gradient = in.floats(count), *output = in.floats(count), leak = in.real();
  reluBackward(gradient, output, leak, in.floats(count), count);
  return 0;
}

double callAddScaled(Arguments& in) {
  Index count = in.size();
  float *a = in.floatsOrNull(count), *b = in.floats(count), factor = in.real();
  addScaled(a, b, factor, in.floats(count), count);
  return 0;
}

NormGelu readNormGelu(Arguments& in) {
  Index rows = in.size(), width = in.size();
  return {rows,      width, in.floats(rows, width), in.floats(width), in.floats(width), in.floats(rows, 2),
          in.real(), {in.real(), in.word()}};
}

double callNormGeluForward(Arguments& in) {
  NormGelu op = readNormGelu(in);
  normGeluForward(op, in.floats(op.rows, op.width));
  return 0;
}

double callNormGeluBackward(Arguments& in) {
  NormGelu op = readNormGelu(in);
  normGeluBackward(op, {in.floats(op.rows, op.width), in.floats(op.rows, op.width), in.floats(op.width),
                        in.floats(op.width)});
  return 0;
}

const Exports exports{
    {"matMul", callMatMul},
    {"linear", callLinear},
    {"widen", callWiden},
    {"reluBackward", callReluBackward},
    {"addScaled", callAddScaled},
    {"normGeluForward", callNormGeluForward},
    {"normGeluBackward", callNormGeluBackward},
};

}  // namespace
}  // namespace millrace
