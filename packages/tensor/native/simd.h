// One vector type for every kernel: 8 lanes under AVX2, 4 elsewhere (SSE2, NEON).
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#include <cmath>
#endif

namespace millrace {

using Index = std::ptrdiff_t;

#ifdef __AVX2__
constexpr Index kLanes = 8;
#else
constexpr Index kLanes = 4;
#endif

constexpr Index kLine = 16;  // floats in a cache line

using Vec = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));

constexpr Index divideUp(Index value, Index by) { return (value + by - 1) / by; }

inline Vec splat(float value) { return value - Vec{}; }

inline Vec load(const float* from) {
  Vec value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline void store(float* to, Vec value) { std::memcpy(to, &value, sizeof value); }

// Both keep a NaN in `value`, so that a diverged run shows in its loss.
inline Vec atLeast(Vec value, Vec floor) { return value < floor ? floor : value; }
inline Vec atMost(Vec value, Vec ceiling) { return value > ceiling ? ceiling : value; }

inline float sumLanes(Vec value) {
  float total = 0;
  for (Index lane = 0; lane < kLanes; lane++) total += value[lane];
  return total;
}

inline Vec squareRoot(Vec value) {
#if defined(__AVX2__)
  return _mm256_sqrt_ps(value);
#elif defined(__SSE2__)
  return _mm_sqrt_ps(value);
#elif defined(__aarch64__)
  return vsqrtq_f32(value);
#else
  for (Index lane = 0; lane < kLanes; lane++) value[lane] = std::sqrt(value[lane]);
  return value;
#endif
}

// e^x = 2^n e^r with |r| <= ln(2) / 2, and e^r from its Taylor series. Relative error about 2e-7.
inline Vec exponential(Vec x) {
  x = atMost(atLeast(x, splat(-87)), splat(88));
  constexpr float kRounder = 12582912;  // 1.5 * 2^23: adding it leaves n in the low bits
  Vec shifted = x * 1.44269504f + kRounder;
  Vec n = shifted - kRounder;
  Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts
  Vec series = r * (1.f / 720) + 1.f / 120;
  series = series * r + 1.f / 24;
  series = series * r + 1.f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.f;
  series = series * r + 1.f;
  return series * (Vec)(((Bits)shifted + 127) << 23);
}

inline Vec sigmoid(Vec x) { return 1.f / (1.f + exponential(-x)); }
inline Vec hyperbolicTangent(Vec x) { return 1.f - 2.f / (1.f + exponential(x + x)); }

// A vector's place in an array. `Tail` is the short one at the end, which touches no memory past it.
struct Whole {
  Index at;
  Vec get(const float* array, float = 0) const { return load(array + at); }
  void put(float* array, Vec value) const { store(array + at, value); }
  Vec only(Vec value) const { return value; }
};

struct Tail {
  Index at, count;
#ifdef __AVX2__
  __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  Vec get(const float* array, float filler = 0) const {
    return _mm256_blendv_ps(splat(filler), _mm256_maskload_ps(array + at, mask()), Vec(mask()));
  }
  void put(float* array, Vec value) const { _mm256_maskstore_ps(array + at, mask(), value); }
  Vec only(Vec value) const { return _mm256_and_ps(value, Vec(mask())); }
#else
  Vec get(const float* array, float filler = 0) const {
    Vec value = splat(filler);
    for (Index lane = 0; lane < count; lane++) value[lane] = array[at + lane];
    return value;
  }
  void put(float* array, Vec value) const {
    for (Index lane = 0; lane < count; lane++) array[at + lane] = value[lane];
  }
  // Zeroes the lanes past the end.
  Vec only(Vec value) const {
    for (Index lane = count; lane < kLanes; lane++) value[lane] = 0;
    return value;
  }
#endif
};

template <class Body>
inline void eachVector(Index begin, Index end, Body body) {
  Index at = begin;
  for (; at + kLanes <= end; at += kLanes) body(Whole{at});
  if (at < end) body(Tail{at, end - at});
}

}  // namespace millrace
