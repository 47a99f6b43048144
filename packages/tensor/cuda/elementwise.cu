// A thread for each value.
#include "common.cuh"

// output = base + factor * by * input. `base`, and the scalar `by`, may be null.
KERNEL addScaled(int count, const float* base, const float* input, float factor, const float* by, float* output) {
  const int i = threadIndex();
  if (i >= count) return;
  if (by) factor *= *by;
  output[i] = base ? fmaf(input[i], factor, base[i]) : input[i] * factor;
}

// The input repeats after `period` values, and may be the output itself.
KERNEL dropout(int count, const float* input, int period, Dropout dropout, float* output) {
  const int i = threadIndex();
  if (i < count) output[i] = input[period == count ? i : i % period] * dropout.factor(i);
}

// From pairs of bf16, the earlier in the low half. With `ids`, those rows of a table that has `width` columns.
KERNEL widen(int count, const unsigned* pairs, const int* ids, int width, float* output) {
  const int i = threadIndex();
  if (i >= count) return;
  const int at = ids ? ids[i / width] * width + i % width : i;
  const unsigned pair = pairs[at >> 1];
  output[i] = __uint_as_float(at & 1 ? pair & 0xffff0000u : pair << 16);
}

KERNEL activationGradient(int count, const float* output, float slope, const float* outputGradient, float* gradient) {
  const int i = threadIndex();
  if (i >= count) return;
  const float passed = outputGradient[i];
  gradient[i] = output[i] > 0 ? passed : slope == 0 ? 0 : passed * slope;
}

KERNEL swiglu(int count, const float* gate, const float* up, float* output) {
  const int i = threadIndex();
  if (i < count) output[i] = gate[i] * sigmoid(gate[i]) * up[i];
}

KERNEL swigluGradient(int count, const float* gate, const float* up, const float* outputGradient, float* gateGradient,
                      float* upGradient) {
  const int i = threadIndex();
  if (i >= count) return;
  const float x = gate[i], open = sigmoid(x), passed = outputGradient[i] * open, gated = up[i];
  gateGradient[i] = passed * gated * (1 + x * (1 - open));
  upGradient[i] = passed * x;
}
