// One block's tile of a matrix product C [m, n] = A [m, k] B [k, n], for the dense products and the convolutions: where
// it lies, how its splits are joined, and how it is written. float-cores.cuh and tensor-cores.cuh make its sums.
#pragma once

#include "reduce.cuh"

struct Product {
  const float *a, *b;
  float* c;
  const float* bias;    // rows that are added to C's, or null
  const float* gate;    // like C, or null: `slope` then applies where this is not above zero, as in ReLU's gradient
  float* aRowSums;      // [m], or null; only of a transposed A
  Meeting meeting;      // for a split product: a counter for each tile, and a tile and a row of parts for each block
  int m, n, k;
  int aStride, bStride, cStride;  // between stored rows
  int biasStride;                 // 0 repeats one row
  int aBatchStride, bBatchStride;
  int splits;      // of the depth, to make more blocks of a product with few tiles
  int firstBlock;  // several products may share a launch
  int accumulates;
  int isAligned;  // whether the rows of C, and the bias, are whole float4s
  float slope;  // of the activation below zero; 1 for none
};

constexpr int kMostProducts = 8;

// Products that do not depend on each other, such as the gradients of a small network's weights.
struct Products {
  Product all[kMostProducts];
  int count;

  __device__ Product ofThisBlock() const {
    Product own = all[0];
#pragma unroll
    for (int i = 1; i < kMostProducts; i++) {
      if (i < count && blockIdx.x >= all[i].firstBlock) own = all[i];
    }
    return own;
  }
};

// An operand gives its value at a row of C (for A) or a column of C (for B), and a depth. `kAlongDepth` says which
// way its memory runs, so that a warp reads neighbours.
template <bool AlongDepth>
struct Dense {
  static constexpr bool kAlongDepth = AlongDepth;
  const float* values;
  int stride;

  __device__ const float* address(int line, int depth) const {
    return values + (AlongDepth ? line * stride + depth : depth * stride + line);
  }
  __device__ float at(int line, int depth) const { return __ldg(address(line, depth)); }
};

constexpr int kSmall = 64, kLarge = 128;

// What one block multiplies.
struct Share {
  int m, n, firstRow, firstColumn;
  int begin, end;  // of the depth
  bool sumsRows;
};

// A thread's sums are a square. Its kind of cores gives `row(i)` in the tile, and `column(j)` for each fourth j, which
// the next three follow.
template <int Size>
struct TileSums {
  static constexpr int kSize = Size;
  float sums[Size / 16 * (Size / 16)] = {};
  float rowSum = 0;  // of A's row threadIdx.x
};

// Up to four neighbours, as one access where rows are aligned. Those from `count` on are left alone, and read as zeros.
template <bool IsAligned>
__device__ float4 readFour(const float* from, int count) {
  if constexpr (IsAligned) return count > 0 ? *reinterpret_cast<const float4*>(from) : float4{};
  else return {count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

template <bool IsAligned>
__device__ void writeFour(float* to, int count, const float* four) {
  if constexpr (IsAligned) {
    if (count > 0) *reinterpret_cast<float4*>(to) = {four[0], four[1], four[2], four[3]};
  } else {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (i < count) to[i] = four[i];
    }
  }
}

template <class Cores>
class Tile {
 public:
  __device__ explicit Tile(const Product& product) : p_(product) {
    const int across = ceilDivide(p_.n, kSize), down = ceilDivide(p_.m, kSize), block = blockIdx.x - p_.firstBlock;
    split_ = block % splits();
    index_ = block / splits();
    // Neighbouring blocks go along the shorter side, so the larger operand is read from memory once.
    const int place = index_ % (across * down);
    firstRow_ = kSize * (across <= down ? place / across : place % down);
    firstColumn_ = kSize * (across <= down ? place % across : place / down);
    batch_ = index_ / (across * down);
  }

  template <class A, class B>
  __device__ void compute(A a, B b) {
    const int depth = ceilDivide(ceilDivide(p_.k, Cores::kStep), splits()) * Cores::kStep, begin = split_ * depth;
    own_.multiply(a, b, {p_.m, p_.n, firstRow_, firstColumn_, begin, min(p_.k, begin + depth), sumsRows()});
    if (splits() > 1 && !joinSplits()) return;
    if (p_.isAligned) write<true>();
    else write<false>();
  }

  template <bool TransposesA, bool TransposesB>
  __device__ void computeDense() {
    compute(Dense<!TransposesA>{p_.a + batch_ * p_.aBatchStride, p_.aStride},
            Dense<TransposesB>{p_.b + batch_ * p_.bBatchStride, p_.bStride});
  }

 private:
  static constexpr int kSize = Cores::kSize, kEach = kSize / 16, kPartSize = kSize * kSize + kSize;

  __device__ int splits() const { return Cores::kMaySplit ? p_.splits : 1; }
  __device__ bool sumsRows() const { return p_.aRowSums && firstColumn_ == 0; }
  __device__ bool hasRowSum() const { return sumsRows() && threadIdx.x < kSize; }

  // True in the last block of a tile to finish, which then holds the sums of all its splits, added in order.
  __device__ bool joinSplits() {
    float* const parts = p_.meeting.parts + index_ * p_.splits * kPartSize + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kEach * kEach; i++) parts[split_ * kPartSize + i * kThreads] = own_.sums[i];
    if (hasRowSum()) parts[split_ * kPartSize + kSize * kSize] = own_.rowSum;
    if (!p_.meeting.isLast(index_, p_.splits)) return false;
    own_ = {};
#pragma unroll(kLarge / kSize)
    for (int split = 0; split < p_.splits; split++) {
#pragma unroll
      for (int i = 0; i < kEach * kEach; i++) own_.sums[i] += __ldcg(parts + split * kPartSize + i * kThreads);
      if (hasRowSum()) own_.rowSum += __ldcg(parts + split * kPartSize + kSize * kSize);
    }
    return true;
  }

  // The sums of rows `first` to `first + 3` in one column of fours. What they need of a matrix is asked for before any
  // of it is used, so that the waits overlap.
  template <bool IsAligned>
  __device__ void writeFours(int first, int j) {
    const int column = firstColumn_ + Cores::column(j), start = batch_ * p_.m * p_.cStride + column;
    auto rowOf = [&](int i) { return firstRow_ + Cores::row(first + i); };
    auto countOf = [&](int i) { return rowOf(i) < p_.m ? p_.n - column : 0; };
    auto sumsOf = [&](int i) { return own_.sums + (first + i) * kEach + j; };
    // Calls body(sum, the value at its place).
    auto meet = [&](const float* values, int offset, int stride, auto body) {
      float4 fours[4] = {};
#pragma unroll
      for (int i = 0; i < 4; i++) {
        if (values) fours[i] = readFour<IsAligned>(values + (offset + rowOf(i) * stride), countOf(i));
      }
#pragma unroll
      for (int i = 0; i < 4; i++) {
        float* const sums = sumsOf(i);
        body(sums[0], fours[i].x), body(sums[1], fours[i].y), body(sums[2], fours[i].z), body(sums[3], fours[i].w);
      }
    };
    auto add = [](float& sum, float value) { sum += value; };
    auto activate = [&](float& sum, float gate) {
      if (p_.gate ? !(gate > 0) : sum < 0) sum = p_.slope == 0 ? 0 : sum * p_.slope;
    };
    if (p_.bias) meet(p_.bias, column, p_.biasStride, add);
    if (p_.accumulates) meet(p_.c, start, p_.cStride, add);
    if (p_.slope != 1) meet(p_.gate, start, p_.cStride, activate);
#pragma unroll
    for (int i = 0; i < 4; i++) writeFour<IsAligned>(p_.c + (start + rowOf(i) * p_.cStride), countOf(i), sumsOf(i));
  }

  template <bool IsAligned>
  __device__ void write() {
    if (hasRowSum() && firstRow_ + threadIdx.x < p_.m) p_.aRowSums[firstRow_ + threadIdx.x] = own_.rowSum;
#pragma unroll
    for (int first = 0; first < kEach; first += 4) {
#pragma unroll
      for (int j = 0; j < kEach; j += 4) writeFours<IsAligned>(first, j);
    }
  }

  const Product& p_;
  int index_, split_, batch_, firstRow_, firstColumn_;
  Cores own_;
};
