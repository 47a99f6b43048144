// Vector functions that hold over the whole range of float32, as a user's own network may need.
#pragma once

#include <cmath>

#include "simd.h"

namespace millrace {

inline Vec absolute(Vec x) { return Vec(Bits(x) & 0x7fffffff); }

// Both give a NaN if either is one.
inline Vec larger(Vec a, Vec b) { return ((b > a) | (b != b)) ? b : a; }
inline Vec smaller(Vec a, Vec b) { return ((b < a) | (b != b)) ? b : a; }

// `exponential` stops short of overflow, and of zero.
inline Vec fullExponential(Vec x) {
  const Vec power = exponential(x > 88.f ? x - 1 : x);
  return x > 88.f ? power * 2.71828183f : x < -87.f ? Vec{} : power;
}

// `hyperbolicTangent` has few good digits near zero, where the series has them all.
inline Vec fullTangent(Vec x) {
  const Vec s = x * x;
  const Vec series = x * (1 + s * (-1.f / 3 + s * (2.f / 15 + s * (-17.f / 315 + s * (62.f / 2835)))));
  return absolute(x) < 0.3f ? series : hyperbolicTangent(x);
}

// x = 2^n m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
inline Vec logarithm(Vec x) {
  using Integers = decltype(x < x);
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const Integers n = Integers(Bits(x) - kRootOfHalf) >> 23;
  const Vec m = Vec(Bits(x) - (Bits(n) << 23)), t = (m - 1) / (m + 1), s = t * t;
  const Vec series = 2 * t * (1 + s * (1.f / 3 + s * (1.f / 5 + s * (1.f / 7 + s * (1.f / 9)))));
  const Vec usual = __builtin_convertvector(n, Vec) * 0.693147181f + series;
  return x == 0.f ? splat(-INFINITY) : x < 0.f ? splat(NAN) : x < INFINITY ? usual : x;
}

template <class Function>
inline Vec laneByLane(Vec a, Vec b, Function function) {
  for (Index lane = 0; lane < kLanes; lane++) a[lane] = function(a[lane], b[lane]);
  return a;
}

// Squares and cubes, which losses and GELU ask for, are products.
inline Vec power(Vec base, Vec exponent) {
  const auto isSquare = exponent == 2.f, isProduct = isSquare | (exponent == 3.f);
  bool areProducts = true;
  for (Index lane = 0; lane < kLanes; lane++) areProducts &= isProduct[lane] != 0;
  const Vec product = base * base * (isSquare ? splat(1) : base);
  if (areProducts) return product;
  return isProduct ? product : laneByLane(base, exponent, [](float a, float b) { return std::pow(a, b); });
}

}  // namespace millrace
