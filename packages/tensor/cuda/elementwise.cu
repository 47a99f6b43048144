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

constexpr int kMostAxes = 6;

// A walk over up to six axes, innermost first, with each array's step along each. A step of 0 broadcasts.
struct Walk {
  int axes;
  struct {
    int length, a, b, output;
  } along[kMostAxes];
};

// In the order of FORMULAS in src/backends/cuda/primitives.ts.
enum Formula {
  kCopy, kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kNegate, kAbsolute, kSquare, kSquareRoot,
  kInverseRoot, kExponential, kLogarithm, kTanh, kSigmoid, kSoftplus, kRelu, kStep,
};

__device__ float evaluate(int formula, float a, float b) {
  switch (formula) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return a / b;
    case kMaximum: return a > b || isnan(a) ? a : b;
    case kMinimum: return a < b || isnan(a) ? a : b;
    case kNegate: return -a;
    case kAbsolute: return fabsf(a);
    case kSquare: return a * a;
    case kSquareRoot: return sqrtf(a);
    case kInverseRoot: return 1 / sqrtf(a);
    case kExponential: return expf(a);
    case kLogarithm: return logf(a);
    case kTanh: return tanhf(a);
    case kSigmoid: return 1 / (1 + expf(-a));
    case kSoftplus: return fmaxf(a, 0) + log1pf(expf(-fabsf(a)));
    case kRelu: return a < 0 ? 0 : a;
    case kStep: return a > 0 ? 1 : isnan(a) ? a : b;
    default: return a;
  }
}

// Without `b`, `constant` takes its place. A copy keeps every bit, so it serves integers too.
KERNEL strided(int count, Walk walk, int formula, const float* a, const float* b, float constant, float* output) {
  int rest = threadIndex(), inA = 0, inB = 0, inOutput = 0;
  if (rest >= count) return;
#pragma unroll
  for (int axis = 0; axis < kMostAxes; axis++) {
    if (axis >= walk.axes) break;
    const auto along = walk.along[axis];
    const int outer = axis + 1 == walk.axes ? 0 : rest / along.length, step = rest - outer * along.length;
    inA += step * along.a;
    inB += step * along.b;
    inOutput += step * along.output;
    rest = outer;
  }
  output[inOutput] = evaluate(formula, a[inA], b ? b[inB] : constant);
}
