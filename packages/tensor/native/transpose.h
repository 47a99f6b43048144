#pragma once

#include "simd.h"

namespace millrace {

// Turns a square of kShortLanes rows into as many that lie ToStride apart, written in order.
template <Index ToStride>
inline void transposeSquare(const float* from, Index stride, float* to) {
#ifdef __AVX2__
  for (Index half = 0; half < 8; half += 4) {
    auto pair = [&](Index row) {
      __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(from + row * stride + half));
      return _mm256_insertf128_ps(low, _mm_loadu_ps(from + (row + 4) * stride + half), 1);
    };
    __m256 r0 = pair(0), r1 = pair(1), r2 = pair(2), r3 = pair(3);
    __m256 low01 = _mm256_unpacklo_ps(r0, r1), low23 = _mm256_unpacklo_ps(r2, r3);
    __m256 high01 = _mm256_unpackhi_ps(r0, r1), high23 = _mm256_unpackhi_ps(r2, r3);
    store(to + (half + 0) * ToStride, _mm256_shuffle_ps(low01, low23, 0x44));
    store(to + (half + 1) * ToStride, _mm256_shuffle_ps(low01, low23, 0xee));
    store(to + (half + 2) * ToStride, _mm256_shuffle_ps(high01, high23, 0x44));
    store(to + (half + 3) * ToStride, _mm256_shuffle_ps(high01, high23, 0xee));
  }
#else
  for (Index i = 0; i < kShortLanes; i++) {
    for (Index j = 0; j < kShortLanes; j++) to[i * ToStride + j] = from[j * stride + i];
  }
#endif
}

}  // namespace millrace
