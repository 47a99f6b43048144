// Sums over a warp, a block and a grid.
#pragma once

#include "common.cuh"

// Over `lanes` threads, which are a warp or the whole block. Each gets the result.
template <class Combine>
__device__ inline float reduce(float value, int lanes, Combine combine) {
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  if (lanes == kLanes) return value;
  __shared__ float byWarp[kWarps];
  __syncthreads();
  if (laneIndex() == 0) byWarp[warpIndex()] = value;
  __syncthreads();
  value = byWarp[0];
  for (int warp = 1; warp < kWarps; warp++) value = combine(value, byWarp[warp]);
  return value;
}

__device__ inline float sumOver(int lanes, float value) {
  return reduce(value, lanes, [](float a, float b) { return a + b; });
}

__device__ inline float largestOver(int lanes, float value) {
  return reduce(value, lanes, [](float a, float b) { return fmaxf(a, b); });
}

// A row of a table, and this thread's place among those that work on it: a warp for a narrow row, else a block.
struct Row {
  int lanes, width, index, lane;

  __device__ Row(int lanes, int width)
      : lanes(lanes),
        width(width),
        index(lanes == kLanes ? blockIdx.x * kWarps + warpIndex() : blockIdx.x),
        lane(threadIdx.x & (lanes - 1)) {}

  // Calls body(place in the table, column).
  template <class Body>
  __device__ void each(Body body) const {
#pragma unroll 4
    for (int column = lane; column < width; column += lanes) body(index * width + column, column);
  }

  template <class Term>
  __device__ float sum(Term term) const {
    float own = 0;
    each([&](int at, int column) { own += term(at, column); });
    return sumOver(lanes, own);
  }
};

// Where blocks leave their parts of a sum for the last of them to add up. A counter is 0 between launches.
struct Meeting {
  float* parts;
  unsigned* counters;

  // True in one of the `blocks` that call it, once the others' parts can be read with __ldcg.
  __device__ bool isLast(int counter, unsigned blocks) const {
    __shared__ bool last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) last = atomicInc(counters + counter, blocks - 1) == blocks - 1;
    __syncthreads();
    if (last) __threadfence();
    return last;
  }

  // Adds up each value over the grid's threads, and is true in the one thread that then holds the totals.
  // It takes N parts for each block.
  template <int N>
  __device__ bool sumOverGrid(float (&values)[N]) const {
    for (int n = 0; n < N; n++) {
      const float sum = sumOver(kThreads, values[n]);
      if (threadIdx.x == 0) parts[n * gridDim.x + blockIdx.x] = sum;
    }
    if (!isLast(0, gridDim.x)) return false;
    for (int n = 0; n < N; n++) {
      float own = 0;
      for (int block = threadIdx.x; block < gridDim.x; block += kThreads) own += __ldcg(parts + n * gridDim.x + block);
      values[n] = sumOver(kThreads, own);
    }
    return threadIdx.x == 0;
  }
};

// Adds up the warps' values lane by lane. Every thread gets its lane's total.
__device__ inline float sumOverWarps(float value) {
  __shared__ float byWarp[kWarps][kLanes];
  __syncthreads();
  byWarp[warpIndex()][laneIndex()] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < kWarps; warp++) total += byWarp[warp][laneIndex()];
  return total;
}

// Sums down the columns of a table. A block takes 32 columns of one of the `chunks` that the rows are cut into.
// With more than one chunk it takes N * 32 parts for each block, and a counter for each 32 columns.
struct Columns {
  Meeting meeting;
  int rows, width, chunks;

  // Calls add(row, column, sums) for every cell, and writes sum n to outputs[n].
  template <int N, class Add>
  __device__ void sum(float* const (&outputs)[N], Add add) const {
    const int band = blockIdx.x / chunks, chunk = blockIdx.x % chunks, column = band * kLanes + laneIndex();
    float sums[N] = {};
    if (column < width) {
#pragma unroll 4
      for (int row = chunk * kWarps + warpIndex(); row < rows; row += chunks * kWarps) add(row, column, sums);
    }
    for (int n = 0; n < N; n++) sums[n] = sumOverWarps(sums[n]);
    if (chunks > 1) {
      auto part = [&](int of, int n) { return meeting.parts + ((band * chunks + of) * N + n) * kLanes + laneIndex(); };
      for (int n = 0; n < N && warpIndex() == 0; n++) *part(chunk, n) = sums[n];
      if (!meeting.isLast(band, chunks)) return;
      for (int n = 0; n < N; n++) {
        float own = 0;
        for (int of = warpIndex(); of < chunks; of += kWarps) own += __ldcg(part(of, n));
        sums[n] = sumOverWarps(own);
      }
    }
    for (int n = 0; n < N; n++) {
      if (warpIndex() == 0 && column < width) outputs[n][column] = sums[n];
    }
  }
};
