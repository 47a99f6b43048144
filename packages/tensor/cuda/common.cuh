// What all kernels share. They need sm_75, and those in bf16-*.cu sm_80. Grids and blocks have one dimension, and a
// tensor has fewer than 2^31 values, so an int indexes it. Sums are added in an order that the shapes alone fix, with
// no floating-point atomics, so a run repeats bit for bit.
#pragma once

#include <cfloat>

constexpr int kLanes = 32, kThreads = 256, kWarps = kThreads / kLanes;
constexpr unsigned kAllLanes = 0xffffffff;

#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads)
// The assembler takes the registers that leave room for this many blocks on a multiprocessor. Left to choose, it may
// spill some to fit one more.
#define KERNEL_AT(blocks) extern "C" __global__ void __launch_bounds__(kThreads, blocks)

__device__ inline int threadIndex() { return blockIdx.x * kThreads + threadIdx.x; }
__device__ inline int laneIndex() { return threadIdx.x % kLanes; }
__device__ inline int warpIndex() { return threadIdx.x / kLanes; }
__device__ inline int ceilDivide(int count, int each) { return (count + each - 1) / each; }
__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + __expf(fminf(-x, 80))); }

// The hash of src/ops/dropout.ts.
struct Dropout {
  float rate;
  unsigned seed;

  // 0 or 1 / (1 - rate).
  __device__ float factor(unsigned index) const {
    if (rate == 0) return 1;
    unsigned word = index * 0x9e3779b1u + seed;
    word = (word ^ word >> 16) * 0x7feb352du;
    word = (word ^ word >> 15) * 0x846ca68bu;
    return word >> 8 < unsigned(rate * 0x1p24f) ? 0 : __fdividef(1, 1 - rate);
  }
};

// Division by a multiplication and a shift, for a divisor that a loop uses many times.
class Divisor {
 public:
  __device__ explicit Divisor(int value) : value_(value), shift_(32 - __clz(value - 1)) {
    multiplier_ = unsigned((((1ull << shift_) - value) << 32) / value) + 1;
  }

  __device__ int quotient(int n) const { return (__umulhi(n, multiplier_) + n) >> shift_; }

  // Leaves the quotient in `n`.
  __device__ int takeRemainder(int& n) const {
    const int whole = n;
    n = quotient(whole);
    return whole - n * value_;
  }

 private:
  int value_, shift_;
  unsigned multiplier_;
};
