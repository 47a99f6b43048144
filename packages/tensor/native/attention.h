// Causal grouped-query attention with rotary positions. src/ops/attention.ts describes it.
// B sequences, Q queries and T keys in each, H query heads, K key heads, h values in a head.
#pragma once

#include "dropout.h"

namespace millrace {

struct Attention {
  Index sequences, queries, keys, heads, keyHeads, width;
  Index window;              // the most keys that a query sees, from 1 to T
  bool isBf16;               // heads that are too narrow to gain stay float32
  bool areKeysTurned;        // as those of a cache are
  Dropout dropout;           // over [B, H, T, Q]
  const int32_t* positions;  // [B, T]: each token's place in its document, or null if a sequence is one document
  const float* turns;        // [T, h]: the cosine and the sine for each pair
  const float* query;        // [B, Q, H, h]
  const float* key;          // [B, T, K, h]
  const float* value;        // [B, T, K, h]
  float* output;             // [B, Q, H, h]
  float* logSums;            // [B, H, Q]: of each query's weights, in base 2

  // Rotates each pair of a head by its angle at a position, or back with a direction of -1.
  void turn(const float* __restrict from, Index step, Index position, float direction, float factor,
            float* __restrict to) const {
    const float* own = turns + position * width;
    for (Index i = 0; i < width; i += 2) {
      float x = from[i * step] * factor, y = from[(i + 1) * step] * factor;
      float cosine = own[i], sine = own[i + 1] * direction;
      to[i] = x * cosine - y * sine;
      to[i + 1] = x * sine + y * cosine;
    }
  }
};

struct AttentionGradients {
  const float* output;
  float *query, *key, *value;
};

void attentionForward(const Attention& attention);
void attentionBackward(const Attention& attention, const AttentionGradients& gradients);

}  // namespace millrace
