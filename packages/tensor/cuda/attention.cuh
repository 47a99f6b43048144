// Causal grouped-query attention with rotary positions, which never holds the scores. A block owns 64 queries of one
// head, or 64 keys for their gradients, in registers, and the other side passes through shared memory.
// B sequences, Q queries and T keys in each, H query heads, K key heads, h values in a head.
// Scores are in units of log 2, for the card's own exponential.
#pragma once

#include "common.cuh"

constexpr int kOwnRows = 64;
constexpr float kLog2E = 1.44269504f;

struct Operands {
  const float *query, *key, *value;  // [B, Q, H, h] and twice [B, T, K, h]
  float *output, *logSums;           // like the query, and [B, H, Q]
  int B, Q, T, H, K, h;
  int window;         // the most keys that a query sees, from 1 to T
  int areKeysTurned;  // as those of a cache are
  Dropout dropout;    // over [B, H, T, Q]
};

// Token t sees the keys from firstKeyOf(t) to its own. That never falls from one token to the next, so the tokens that
// see a key are neighbours too, and a block skips all tiles outside its range.
struct Attention : Operands {
  const int* positions;  // [B, T]: each token's place in its document, or null if a sequence is one document

  // Rows of padding count as the last token.
  __device__ int firstKeyOf(int sequence, int t) const {
    t = min(t, T - 1);
    return t - min(positions ? __ldg(positions + sequence * T + t) : t, window - 1);
  }

  // For each of a block's keys, how many tokens see it. They are kept in shared memory, as registers are short.
  __device__ const int* countReaders(int sequence, int firstKey) const {
    __shared__ int readers[kOwnRows];
    if (threadIdx.x < kOwnRows) {
      const int key = firstKey + threadIdx.x;
      int low = key + 1, high = min(T, key + window);
#pragma unroll 1
      while (positions && low < high) {
        const int middle = (low + high) / 2;
        if (firstKeyOf(sequence, middle) > key) high = middle;
        else low = middle + 1;
      }
      readers[threadIdx.x] = max(0, high - key);
    }
    __syncthreads();
    return readers;
  }
};

// Whether 0 <= distance < count, in one comparison.
__device__ inline bool isWithin(int distance, int count) { return unsigned(distance) < unsigned(count); }

// Some rows of one head in global memory.
struct Rows {
  int start, stride, count;
  const float* turns;    // null if they are not rotated. Without `positions` it starts at the first row's.
  const int* positions;  // from the first row's on
};

// `t` is the first row's place in its sequence.
__device__ inline Rows rowsAt(const Attention& a, int start, int heads, int sequence, int t, const float* turns) {
  const int* positions = a.positions ? a.positions + sequence * a.T + t : nullptr;
  return {start, heads * a.h, a.T - t, turns && !positions ? turns + t * a.h : turns, positions};
}

__device__ inline Rows queryRows(const Attention& a, int sequence, int head, int first, const float* turns) {
  return rowsAt(a, ((sequence * a.Q + first) * a.H + head) * a.h, a.H, sequence, a.T - a.Q + first, turns);
}

__device__ inline Rows keyRows(const Attention& a, int sequence, int head, int first, const float* turns) {
  return rowsAt(a, ((sequence * a.T + first) * a.K + head) * a.h, a.K, sequence, first, a.areKeysTurned ? nullptr : turns);
}

// `direction` is 1, or -1 to turn a gradient back.
__device__ inline float2 turned(float2 pair, const float* cosineAndSine, float direction) {
  const float2 turn = __ldg(reinterpret_cast<const float2*>(cosineAndSine));
  const float cosine = turn.x, sine = direction * turn.y;
  return {pair.x * cosine - pair.y * sine, pair.x * sine + pair.y * cosine};
}

__device__ inline float2 turned(float2 pair, const Rows& rows, int h, int row, int column, float direction) {
  if (!rows.turns) return pair;
  return turned(pair, rows.turns + (rows.positions ? __ldg(rows.positions + row) : row) * h + column, direction);
}

// The values at an even column and the next, rotated if the rows are. Zeros beyond the head or its rows.
__device__ inline float2 readPair(const float* from, const Rows& rows, int h, int row, int column) {
  if (row >= rows.count || column >= h) return {};
  const float2 pair = __ldg(reinterpret_cast<const float2*>(from + rows.start + row * rows.stride + column));
  return turned(pair, rows, h, row, column, 1);
}

// Turns rotated rows back, as their gradients need.
__device__ inline void writePair(float* to, const Rows& rows, int h, int row, int column, float2 pair) {
  if (row >= rows.count || column >= h) return;
  *reinterpret_cast<float2*>(to + rows.start + row * rows.stride + column) = turned(pair, rows, h, row, column, -1);
}
