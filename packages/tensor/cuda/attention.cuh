// Causal grouped-query attention with rotary positions, which never holds the scores. A block owns 64 queries of one
// head, or 64 keys for their gradients, in registers, and the other side passes through shared memory.
// B sequences, Q queries and T keys in each, H query heads, K key heads, h values in a head.
// Scores are in units of log 2, for the card's own exponential.
#pragma once

#include "common.cuh"

struct Attention {
  const float *query, *key, *value;  // [B, Q, H, h] and twice [B, T, K, h]
  float *output, *logSums;           // like the query, and [B, H, Q]
  int B, Q, T, H, K, h;
  Dropout dropout;  // over [B, H, T, Q]
};

constexpr int kOwnRows = 64;
constexpr float kLog2E = 1.44269504f;

// Some rows of one head in global memory.
struct Rows {
  int start, stride, count;
  const float* turns;  // of the first row's position, or null if they are not rotated
};

__device__ inline Rows queryRows(const Attention& a, int sequence, int head, int first, const float* turns) {
  const float* own = turns ? turns + (a.T - a.Q + first) * a.h : nullptr;
  return {((sequence * a.Q + first) * a.H + head) * a.h, a.H * a.h, a.Q - first, own};
}

__device__ inline Rows keyRows(const Attention& a, int sequence, int head, int first, const float* turns) {
  return {((sequence * a.T + first) * a.K + head) * a.h, a.K * a.h, a.T - first, turns ? turns + first * a.h : nullptr};
}

// `direction` is 1, or -1 to turn a gradient back.
__device__ inline float2 turned(float2 pair, const Rows& rows, int at, float direction) {
  if (!rows.turns) return pair;
  const float2 turn = __ldg(reinterpret_cast<const float2*>(rows.turns + at));
  const float cosine = turn.x, sine = direction * turn.y;
  return {pair.x * cosine - pair.y * sine, pair.x * sine + pair.y * cosine};
}

// The values at an even column and the next, rotated if the rows are. Zeros beyond the head or its rows.
__device__ inline float2 readPair(const float* from, const Rows& rows, int h, int row, int column) {
  if (row >= rows.count || column >= h) return {};
  const float2 pair = __ldg(reinterpret_cast<const float2*>(from + rows.start + row * rows.stride + column));
  return turned(pair, rows, row * h + column, 1);
}

// Turns rotated rows back, as their gradients need.
__device__ inline void writePair(float* to, const Rows& rows, int h, int row, int column, float2 pair) {
  if (row >= rows.count || column >= h) return;
  *reinterpret_cast<float2*>(to + rows.start + row * rows.stride + column) = turned(pair, rows, row * h + column, -1);
}
