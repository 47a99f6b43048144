// Attention over a key-value cache. src/ops/cached-attention.ts describes it.
#pragma once

#include "attention.h"

namespace millrace {

// Of one sequence. `attention` has the Q new tokens' keys and values, which become the last rows of `keys` and
// `values` [T, K, h].
void cachedAttention(Attention attention, float* keys, float* values);

}  // namespace millrace
