// Causal grouped-query attention with rotary positions. src/ops/attention.ts describes it.
// B sequences, Q queries and T keys in each, H query heads, K key heads, h values in a head.
#pragma once

#include "dropout.h"

namespace millrace {

struct Attention {
  Index sequences, queries, keys, heads, keyHeads, width;
  bool isBf16;         // heads that are too narrow to gain stay float32
  Dropout dropout;     // over [B, H, T, Q]
  const float* turns;  // [T, h]: the cosine and the sine for each pair
  const float* query;  // [B, Q, H, h]
  const float* key;    // [B, T, K, h]
  const float* value;  // [B, T, K, h]
  float* output;       // [B, Q, H, h]
  float* logSums;      // [B, H, Q]: of each query's weights, in base 2
};

struct AttentionGradients {
  const float* output;
  float *query, *key, *value;
};

void attentionForward(const Attention& attention);
void attentionBackward(const Attention& attention, const AttentionGradients& gradients);

}  // namespace millrace
