// A tile's sums on tensor cores. Operands are float32 in global memory, and are rounded to bf16 on their way from
// registers to shared memory, so no rounded copy is stored. The next 32 steps of depth are fetched while the present
// ones are multiplied.
#pragma once

#include <type_traits>

#include "mma.cuh"
#include "tile.cuh"

constexpr int kDepth = 32;

// An operand's lines of one tile. A stored row is an odd number of 16 bytes, so any 8 in turn meet no bank conflict.
template <int Size, bool AlongDepth>
struct Panel {
  alignas(16) unsigned short values[AlongDepth ? Size : kDepth][(AlongDepth ? kDepth : Size) + 8];

  __device__ void* at(int line, int depth) { return AlongDepth ? &values[line][depth] : &values[depth][line]; }

  template <bool IsA>
  __device__ Fragment read(int line, int depth) {
    const int matrix = laneIndex() / 8, row = laneIndex() % 8;
    line += 8 * (IsA ? matrix % 2 : matrix / 2);
    depth += 8 * (IsA ? matrix / 2 : matrix % 2);
    return Fragment::load<AlongDepth>(AlongDepth ? at(line + row, depth) : at(line, depth + row));
  }
};

// A thread's share of a small panel, of any operand. Lanes go the way of the operand's memory, and a thread's 8 values
// the other way, so the panel is its transpose and they are stored at once.
template <class Operand>
struct FetchEach {
  static constexpr bool kAlongDepth = Operand::kAlongDepth;
  static constexpr int kLines = 1;
  using Target = Panel<kSmall, !kAlongDepth>;
  Operand operand;
  int firstLine, lines;
  float values[8], lineSums[kLines];

  __device__ static int line(int i) { return kAlongDepth ? 8 * warpIndex() + i : threadIdx.x % kSmall; }
  __device__ static int depth(int i) { return kAlongDepth ? laneIndex() : threadIdx.x / kSmall * 8 + i; }

  __device__ void load(int firstDepth, int endDepth) {
#pragma unroll
    for (int i = 0; i < 8; i++) {
      const bool isInside = firstLine + line(i) < lines && firstDepth + depth(i) < endDepth;
      values[i] = isInside ? operand.at(firstLine + line(i), firstDepth + depth(i)) : 0;
    }
  }

  __device__ void store(Target& panel) {
    *static_cast<uint4*>(panel.at(line(0), depth(0))) = {packed(values[0], values[1]), packed(values[2], values[3]),
                                                         packed(values[4], values[5]), packed(values[6], values[7])};
#pragma unroll
    for (float value : values) lineSums[0] += value;
  }
};

// A thread's share of a large panel, of a dense operand whose rows are whole float4s.
template <class Operand>
struct FetchFours {
  static constexpr bool kAlongDepth = Operand::kAlongDepth;
  static constexpr int kLines = 4;
  using Target = Panel<kLarge, kAlongDepth>;
  Operand operand;
  int firstLine, lines;
  float4 values[4];
  float lineSums[kLines];

  // Along the depth, half a warp stores two lines at once. Lines that are 4 apart have no bank in common.
  __device__ static int line(int i) {
    const int eighth = threadIdx.x / 8;
    return kAlongDepth ? eighth / 8 * 8 + eighth % 2 * 4 + eighth % 8 / 2 + 32 * i : 4 * laneIndex();
  }
  __device__ static int depth(int i) { return kAlongDepth ? threadIdx.x % 8 * 4 : warpIndex() + kWarps * i; }

  __device__ void load(int firstDepth, int endDepth) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const bool isInside = firstLine + line(i) < lines && firstDepth + depth(i) < endDepth;
      const float* four = operand.address(firstLine + line(i), firstDepth + depth(i));
      values[i] = isInside ? __ldg(reinterpret_cast<const float4*>(four)) : float4{};
    }
  }

  __device__ void store(Target& panel) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const float4 four = values[i];
      *static_cast<uint2*>(panel.at(line(i), depth(i))) = {packed(four.x, four.y), packed(four.z, four.w)};
      lineSums[0] += four.x, lineSums[1] += four.y, lineSums[2] += four.z, lineSums[3] += four.w;
    }
  }
};

// Two warps go down a tile, and four across it.
template <int Size>
class TensorCores : public TileSums<Size> {
 public:
  static constexpr int kStep = kDepth;
  static constexpr bool kMaySplit = true;

  __device__ static int row(int i) { return warpRow() + 8 * i + laneIndex() / 4; }
  __device__ static int column(int j) { return warpColumn() + 4 * j + laneIndex() % 2 * 8 + laneIndex() % 4 / 2 * 4; }

  template <class A, class B>
  __device__ void multiply(A a, B b, const Share& share) {
    __shared__ typename Fetch<A>::Target aPanels[2];
    __shared__ typename Fetch<B>::Target bPanels[2];
    Fetch<A> aFetch{a, share.firstRow, share.m};
    Fetch<B> bFetch{b, share.firstColumn, share.n};
    Square squares[kDown][kAcross];
    aFetch.load(share.begin, share.end);
    bFetch.load(share.begin, share.end);
#pragma unroll 1
    for (int first = share.begin, turn = 0; first < share.end; first += kDepth, turn ^= 1) {
      aFetch.store(aPanels[turn]);
      bFetch.store(bPanels[turn]);
      aFetch.load(first + kDepth, share.end);
      bFetch.load(first + kDepth, share.end);
      __syncthreads();
#pragma unroll
      for (int depth = 0; depth < kDepth; depth += 16) {
        Fragment columns[kAcross];
#pragma unroll
        for (int j = 0; j < kAcross; j++) columns[j] = bPanels[turn].template read<false>(warpColumn() + 16 * j, depth);
#pragma unroll
        for (int i = 0; i < kDown; i++) {
          const Fragment rows = aPanels[turn].template read<true>(warpRow() + 16 * i, depth);
#pragma unroll
          for (int j = 0; j < kAcross; j++) squares[i][j].addProduct(rows, columns[j]);
        }
      }
    }
    if constexpr (!A::kAlongDepth) {
      if (share.sumsRows) sumRows(aFetch.lineSums);
    }
    gatherFours(squares);
  }

 private:
  static constexpr int kDown = Size / 32, kAcross = Size / 64;
  template <class Operand>
  using Fetch = std::conditional_t<Size == kSmall, FetchEach<Operand>, FetchFours<Operand>>;

  __device__ static int warpRow() { return warpIndex() / 4 * (Size / 2); }
  __device__ static int warpColumn() { return warpIndex() % 4 * (Size / 4); }

  // Adds up the threads' sums of A's rows, which were taken before rounding.
  template <int Lines>
  __device__ void sumRows(const float (&lineSums)[Lines]) {
    __shared__ float parts[Lines * kThreads];
#pragma unroll
    for (int i = 0; i < Lines; i++) parts[Lines * threadIdx.x + i] = lineSums[i];
    __syncthreads();
#pragma unroll
    for (int first = 0; first < Lines * kThreads; first += Size) this->rowSum += parts[first + threadIdx.x % Size];
  }

  // Neighbouring lanes trade pairs, so that each has four columns in a row to write at once.
  __device__ void gatherFours(const Square (&squares)[kDown][kAcross]) {
    const bool isOdd = laneIndex() % 2;
#pragma unroll
    for (int i = 0; i < 2 * kDown; i++) {
#pragma unroll
      for (int j = 0; j < kAcross; j++) {
        const float* pairs = squares[i / 2][j].values + i % 2 * 2;
        float* const four = this->sums + 4 * (i * kAcross + j);
#pragma unroll
        for (int at = 0; at < 2; at++) {
          const float left = pairs[at], right = pairs[4 + at];
          const float traded = __shfl_xor_sync(kAllLanes, isOdd ? left : right, 1);
          four[at] = isOdd ? traded : left;
          four[2 + at] = isOdd ? right : traded;
        }
      }
    }
  }
};
