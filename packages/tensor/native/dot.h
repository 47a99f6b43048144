#pragma once

#include "simd.h"

namespace millrace {

// The sum of the lanes as a tree, for kernels that end many short dot products. `sumLanes` adds them in order.
inline float foldLanes(Vec value) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  Four parts[kLanes / 4];
  std::memcpy(parts, &value, sizeof parts);
  for (Index i = 1; i < kLanes / 4; i++) parts[0] += parts[i];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

}  // namespace millrace
