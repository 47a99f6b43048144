// One vector type for every kernel: 16 lanes under AVX-512, 8 under AVX2, 4 elsewhere (SSE2, NEON).
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace millrace {

using Index = std::ptrdiff_t;

// MILLRACE_LANES builds the baseline at another width, so that any processor can test the layouts of AVX-512.
#if defined(MILLRACE_LANES)
constexpr Index kLanes = MILLRACE_LANES;
#elif defined(__AVX512F__)
constexpr Index kLanes = 16;
#elif defined(__AVX2__)
constexpr Index kLanes = 8;
#else
constexpr Index kLanes = 4;
#endif

constexpr Index kLine = 16;  // floats in a cache line

using Vec = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));

// For things that are only 8 floats wide, such as a small attention head.
constexpr Index kShortLanes = kLanes < 8 ? kLanes : 8;
using ShortVec = float __attribute__((vector_size(kShortLanes * sizeof(float))));

constexpr Index divideUp(Index value, Index by) { return (value + by - 1) / by; }

inline Vec splat(float value) { return value - Vec{}; }

template <class Vector = Vec>
inline Vector load(const float* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector>
inline void store(float* to, Vector value) {
  static_assert(sizeof value == sizeof(Vec) || sizeof value == sizeof(ShortVec));
  std::memcpy(to, &value, sizeof value);
}

// Both keep a NaN in `value`, so that a diverged run shows in its loss.
inline Vec atLeast(Vec value, Vec floor) { return value < floor ? floor : value; }
inline Vec atMost(Vec value, Vec ceiling) { return value > ceiling ? ceiling : value; }

inline float sumLanes(Vec value) {
  ShortVec folded;
  for (Index lane = 0; lane < kShortLanes; lane++) {
    folded[lane] = kLanes > kShortLanes ? value[lane] + value[kLanes - kShortLanes + lane] : value[lane];
  }
  float total = 0;
  for (Index lane = 0; lane < kShortLanes; lane++) total += folded[lane];
  return total;
}

inline Vec squareRoot(Vec value) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, value);  // GCC 12 warns of the form without a mask
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(value);
#elif defined(__SSE2__) && !defined(MILLRACE_LANES)
  return _mm_sqrt_ps(value);
#elif defined(__aarch64__) && !defined(MILLRACE_LANES)
  return vsqrtq_f32(value);
#else
  for (Index lane = 0; lane < kLanes; lane++) value[lane] = __builtin_sqrtf(value[lane]);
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
#if defined(__AVX512F__)
  __mmask16 mask() const { return (1u << count) - 1; }
  Vec get(const float* array, float filler = 0) const { return _mm512_mask_loadu_ps(splat(filler), mask(), array + at); }
  void put(float* array, Vec value) const { _mm512_mask_storeu_ps(array + at, mask(), value); }
  Vec only(Vec value) const { return _mm512_maskz_mov_ps(mask(), value); }
#elif defined(__AVX2__)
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
