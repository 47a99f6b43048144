// A tile's sums in float32. A thread holds 4 x 4 of a tile of 64, or 8 x 8 of a tile of 128. The next 16 steps of depth
// are fetched into registers while the present ones are multiplied out of shared memory, which has room for both.
#pragma once

#include "tile.cuh"

constexpr int kDepth = 16;

// An operand's lines of one tile, at 16 steps of depth. With the padding, and with pairs of lines swapped in the
// later 8 steps, no access meets a bank conflict.
template <int Size>
struct Panel {
  alignas(16) float values[kDepth][Size + 4];

  __device__ float& at(int line, int depth) { return values[depth][line ^ (depth / 8 * 2)]; }

  // Lines `first` to `first + 3`, and the same 64 further on, at a step of the earlier or the later 8.
  __device__ void read(int first, int later, int step, float (&lines)[Size / 16]) const {
#pragma unroll
    for (int half = 0; half < Size / 64; half++) {
      const float4 four = *reinterpret_cast<const float4*>(&values[8 * later + step][first + 64 * half]);
      const int swap = 2 * later;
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
    const int linesLeft = lines - firstLine - line(0), depthLeft = endDepth - firstDepth - depth(0);
#pragma unroll
    for (int i = 0; i < kCount; i++) {
      const bool isInside = line(i) - line(0) < linesLeft && depth(i) - depth(0) < depthLeft;
      values[i] = isInside ? operand.at(firstLine + line(i), firstDepth + depth(i)) : 0;
    }
  }

  __device__ void store(Panel<Size>& panel) const {
#pragma unroll
    for (int i = 0; i < kCount; i++) panel.at(line(i), depth(i)) = values[i];
  }
};

template <int Size>
struct FloatCores : TileSums<Size> {
  static constexpr int kStep = kDepth, kEach = Size / 16;
  static constexpr bool kMaySplit = Size == kSmall;

  // A warp covers 16 rows by 32 columns, so its reads of a panel are broadcasts of few addresses.
  __device__ static int row(int i) { return 4 * (warpIndex() / 2 * 4 + laneIndex() / 8) + i % 4 + i / 4 * 64; }
  __device__ static int column(int j) { return 4 * (warpIndex() % 2 * 8 + laneIndex() % 8) + 16 * j; }

  template <class A, class B>
  __device__ void multiply(A a, B b, const Share& share) {
    __shared__ Panel<Size> aPanels[2], bPanels[2];
    Fetch<Size, A> aFetch{a, share.firstRow, share.m};
    Fetch<Size, B> bFetch{b, share.firstColumn, share.n};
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
      for (int later = 0; later < 2; later++) {
        // Unrolled, a large tile would need more than the 128 registers that let two blocks run at once.
#pragma unroll(Size == kLarge ? 1 : 8)
        for (int step = 0; step < 8; step++) {
          float rows[kEach], columns[kEach];
          aPanels[turn].read(row(0), later, step, rows);
          bPanels[turn].read(column(0), later, step, columns);
#pragma unroll
          for (int i = 0; i < kEach * kEach; i++) this->sums[i] += rows[i / kEach] * columns[i % kEach];
        }
      }
      if (!A::kAlongDepth && share.sumsRows && threadIdx.x < Size) {
#pragma unroll
        for (int depth = 0; depth < kDepth; depth++) this->rowSum += aPanels[turn].at(threadIdx.x, depth);
      }
    }
  }
};
