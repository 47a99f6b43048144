// One block's tile of a matrix product C [m, n] = A [m, k] B [k, n], for the dense products and the convolutions.
// A thread holds 4 x 4 sums of a tile of 64, or 8 x 8 of a tile of 128. The next 16 steps of depth are fetched into
// registers while the present ones are multiplied out of shared memory, which has room for both.
#pragma once

#include "reduce.cuh"

struct Product {
  const float *a, *b;
  float* c;
  const float* bias;    // rows that are added to C's, or null
  const float* gate;    // like C, or null: `slope` then applies where this is not above zero, as in ReLU's gradient
  float* aRowSums;      // [m], or null
  Meeting meeting;      // for a split product: a counter for each tile, and kPartSize parts for each block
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

// An operand gives its value at a row of C (for A) or a column of C (for B), and a depth. `kAlongDepth` says which
// way its memory runs, so that a warp reads neighbours.
template <bool AlongDepth>
struct Dense {
  static constexpr bool kAlongDepth = AlongDepth;
  const float* values;
  int stride;

  __device__ float at(int line, int depth) const {
    return __ldg(values + (AlongDepth ? line * stride + depth : depth * stride + line));
  }
};

constexpr int kDepth = 16, kSmall = 64, kLarge = 128, kPartSize = kSmall * kSmall + kSmall;

// An operand's lines of one tile, at 16 steps of depth. With the padding, and with pairs of lines swapped in the
// later 8 steps, no access meets a bank conflict.
template <int Size>
struct Panel {
  alignas(16) float values[kDepth][Size + 4];

  __device__ float& at(int line, int depth) { return values[depth][line ^ (depth / 8 * 2)]; }

  // Lines `first` to `first + 3`, and the same 64 further on.
  __device__ void read(int first, int depth, float (&lines)[Size / 16]) const {
#pragma unroll
    for (int half = 0; half < Size / 64; half++) {
      const float4 four = *reinterpret_cast<const float4*>(&values[depth][first + 64 * half]);
      const int swap = depth / 8 * 2;
      lines[4 * half + swap] = four.x;
      lines[4 * half + swap + 1] = four.y;
      lines[4 * half + (2 ^ swap)] = four.z;
      lines[4 * half + (3 ^ swap)] = four.w;
    }
  }
};

// A thread's share of a panel, on its way from global to shared memory.
template <int Size, class Operand>
struct Fetch {
  static constexpr int kCount = Size * kDepth / kThreads;
  Operand operand;
  int firstLine, lines;
  float values[kCount];

  __device__ static int line(int i) { return Operand::kAlongDepth ? threadIdx.x / kDepth + 16 * i : threadIdx.x % Size; }
  __device__ static int depth(int i) {
    return Operand::kAlongDepth ? threadIdx.x % kDepth : threadIdx.x / Size + kThreads / Size * i;
  }

  __device__ void load(int firstDepth, int endDepth) {
#pragma unroll
    for (int i = 0; i < kCount; i++) {
      const bool isInside = firstLine + line(i) < lines && firstDepth + depth(i) < endDepth;
      values[i] = isInside ? operand.at(firstLine + line(i), firstDepth + depth(i)) : 0;
    }
  }

  __device__ void store(Panel<Size>& panel) const {
#pragma unroll
    for (int i = 0; i < kCount; i++) panel.at(line(i), depth(i)) = values[i];
  }
};

template <int Size>
class Tile {
 public:
  __device__ explicit Tile(const Product& product) : p_(product) {
    const int across = ceilDivide(p_.n, Size), down = ceilDivide(p_.m, Size), block = blockIdx.x - p_.firstBlock;
    split_ = block % p_.splits;
    index_ = block / p_.splits;
    // Neighbouring blocks go along the shorter side, so the larger operand is read from memory once.
    const int place = index_ % (across * down);
    firstRow_ = Size * (across <= down ? place / across : place % down);
    firstColumn_ = Size * (across <= down ? place % across : place / down);
    batch = index_ / (across * down);
  }

  template <class A, class B>
  __device__ void compute(A a, B b) {
    multiply(a, b);
    if constexpr (Size == kSmall) {
      if (p_.splits > 1 && !joinSplits()) return;
    }
    write();
  }

  int batch;

 private:
  static constexpr int kEach = Size / 16;

  // A warp covers 16 rows by 32 columns, so its reads of a panel are broadcasts of few addresses.
  __device__ static int ownRow() { return 4 * (warpIndex() / 2 * 4 + laneIndex() / 8); }
  __device__ static int ownColumn() { return 4 * (warpIndex() % 2 * 8 + laneIndex() % 8); }
  __device__ bool sumsRow() const { return p_.aRowSums && firstColumn_ == 0 && threadIdx.x < Size; }

  template <class A, class B>
  __device__ void multiply(A a, B b) {
    __shared__ Panel<Size> aPanels[2], bPanels[2];
    const int share = ceilDivide(ceilDivide(p_.k, kDepth), p_.splits) * kDepth;
    const int begin = split_ * share, end = min(p_.k, begin + share);
    Fetch<Size, A> aFetch{a, firstRow_, p_.m};
    Fetch<Size, B> bFetch{b, firstColumn_, p_.n};
    aFetch.load(begin, end);
    bFetch.load(begin, end);
#pragma unroll 1
    for (int first = begin, turn = 0; first < end; first += kDepth, turn ^= 1) {
      aFetch.store(aPanels[turn]);
      bFetch.store(bPanels[turn]);
      __syncthreads();
      if (first + kDepth < end) {
        aFetch.load(first + kDepth, end);
        bFetch.load(first + kDepth, end);
      }
#pragma unroll
      for (int depth = 0; depth < kDepth; depth++) {
        float rows[kEach], columns[kEach];
        aPanels[turn].read(ownRow(), depth, rows);
        bPanels[turn].read(ownColumn(), depth, columns);
#pragma unroll
        for (int i = 0; i < kEach * kEach; i++) sums_[i] += rows[i / kEach] * columns[i % kEach];
      }
      if (sumsRow()) {
#pragma unroll
        for (int depth = 0; depth < kDepth; depth++) rowSum_ += aPanels[turn].at(threadIdx.x, depth);
      }
    }
  }

  // True in the last block of a tile to finish, which then holds the sums of all its splits, added in order.
  __device__ bool joinSplits() {
    float* const parts = p_.meeting.parts + index_ * p_.splits * kPartSize + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kEach * kEach; i++) parts[split_ * kPartSize + i * kThreads] = sums_[i];
    if (sumsRow()) parts[split_ * kPartSize + Size * Size] = rowSum_;
    if (!p_.meeting.isLast(index_, p_.splits)) return false;
#pragma unroll
    for (float& sum : sums_) sum = 0;
    rowSum_ = 0;
#pragma unroll 2
    for (int split = 0; split < p_.splits; split++) {
#pragma unroll
      for (int i = 0; i < kEach * kEach; i++) sums_[i] += __ldcg(parts + split * kPartSize + i * kThreads);
      if (sumsRow()) rowSum_ += __ldcg(parts + split * kPartSize + Size * Size);
    }
    return true;
  }

  __device__ float finish(float sum, float bias, float earlier, float gate) const {
    sum += bias + earlier;
    if (p_.gate ? gate > 0 : !(sum < 0)) return sum;
    return p_.slope == 0 ? 0 : sum * p_.slope;
  }

  // Up to four neighbours, as one access where rows are aligned. Zeros if there is no array.
  __device__ float4 readFour(const float* values, int at, int count) const {
    if (!values) return {};
    if (p_.isAligned) return *reinterpret_cast<const float4*>(values + at);
    return {values[at], count > 1 ? values[at + 1] : 0, count > 2 ? values[at + 2] : 0, count > 3 ? values[at + 3] : 0};
  }

  __device__ void writeFour(int at, int count, float4 four) const {
    if (p_.isAligned) {
      *reinterpret_cast<float4*>(p_.c + at) = four;
      return;
    }
    p_.c[at] = four.x;
    if (count > 1) p_.c[at + 1] = four.y;
    if (count > 2) p_.c[at + 2] = four.z;
    if (count > 3) p_.c[at + 3] = four.w;
  }

  __device__ void write() const {
    if (sumsRow() && firstRow_ + threadIdx.x < p_.m) p_.aRowSums[firstRow_ + threadIdx.x] = rowSum_;
#pragma unroll
    for (int j = 0; j < kEach; j += 4) {
      const int column = firstColumn_ + ownColumn() + 16 * j, count = p_.n - column;
      if (count <= 0) continue;
#pragma unroll
      for (int i = 0; i < kEach; i++) {
        const int row = firstRow_ + ownRow() + i % 4 + i / 4 * 64;
        if (row >= p_.m) continue;
        const int at = (batch * p_.m + row) * p_.cStride + column;
        const float4 bias = readFour(p_.bias, row * p_.biasStride + column, count);
        const float4 earlier = readFour(p_.accumulates ? p_.c : nullptr, at, count), gate = readFour(p_.gate, at, count);
        const float* sums = sums_ + i * kEach + j;
        writeFour(at, count,
                  {finish(sums[0], bias.x, earlier.x, gate.x), finish(sums[1], bias.y, earlier.y, gate.y),
                   finish(sums[2], bias.z, earlier.z, gate.z), finish(sums[3], bias.w, earlier.w, gate.w)});
      }
    }
  }

  const Product& p_;
  int index_, split_, firstRow_, firstColumn_;
  float sums_[kEach * kEach] = {}, rowSum_ = 0;
};
