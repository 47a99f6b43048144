// bf16 is the upper half of a float32. Two of them, neighbours along a product's depth, make a `Pair`, so a packed
// operand is laid out like a float32 one of half the depth. Only `roundedHalves` and `addProduct` know whether the
// processor has AVX512-BF16. Their software forms follow Intel's pseudocode for the two instructions.
#pragma once

#include <type_traits>
#include <utility>

#include "simd.h"

namespace millrace {

// The earlier value is in the low half. Pairs are kept in `Scratch`, among floats.
struct __attribute__((may_alias)) Pair {
  uint32_t bits;
};

// Kernels are written over a `Word`, which is a float or a Pair, and holds this much of the depth.
template <class Word>
constexpr Index kDepthOf = std::is_same_v<Word, Pair> ? 2 : 1;

inline Pair* asPairs(float* room) { return reinterpret_cast<Pair*>(room); }
inline Bits splat(Pair pair) { return pair.bits + Bits{}; }
inline Bits load(const Pair* from) { return Bits(load(reinterpret_cast<const float*>(from))); }
inline void store(Pair* to, Bits pairs) { std::memcpy(to, &pairs, sizeof pairs); }

constexpr uint32_t kHighHalf = 0xffff0000;

inline uint32_t bitsOf(float value) { return reinterpret_cast<const Pair*>(&value)->bits; }

// To nearest even. A denormal becomes zero, and a NaN stays one.
template <class Unsigned>
inline Unsigned roundedBits(Unsigned bits) {
  const Unsigned size = bits & 0x7fffffff, nearest = bits + 0x7fff + (bits >> 16 & 1);
  return (size < 0x00800000 ? bits & 0x80000000 : size > 0x7f800000 ? bits | 0x00400000 : nearest) & kHighHalf;
}

// The float32 that a value's bf16 stands for.
inline Vec rounded(Vec value) { return Vec(roundedBits(Bits(value))); }
inline float rounded(float value) {
  const uint32_t bits = roundedBits(bitsOf(value));
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

using Halves = uint16_t __attribute__((vector_size(sizeof(Vec))));

// Half i of the result is half `place(i)` of a and then b.
template <Index (*place)(Index), size_t... I>
inline Halves shuffled(Halves a, Halves b, std::index_sequence<I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, place(I)...);
#else
  return __builtin_shuffle(a, b, Halves{uint16_t(place(I))...});
#endif
}

constexpr std::make_index_sequence<2 * kLanes> kEachHalf;
constexpr Index highHalfOfLane(Index i) { return 2 * i + 1; }
constexpr Index byTurns(Index i) { return i / 2 + i % 2 * kLanes; }

// The lanes of `first` and then of `second`, in bf16.
inline Halves roundedHalves(Vec first, Vec second) {
#ifdef __AVX512BF16__
  return Halves(_mm512_cvtne2ps_pbh(second, first));
#else
  return shuffled<highHalfOfLane>(Halves(rounded(first)), Halves(rounded(second)), kEachHalf);
#endif
}

// In each lane, sum + a . b. The later values' product is added first. Both products are exact in float32.
inline Vec addProduct(Vec sum, Bits a, Bits b) {
#ifdef __AVX512BF16__
  return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
#else
  sum += Vec(a & kHighHalf) * Vec(b & kHighHalf);
  return sum + Vec(a << 16) * Vec(b << 16);
#endif
}

inline Vec addProduct(Vec sum, Vec a, Vec b) { return sum + a * b; }

// The instruction takes denormal sums for zero. While one of these lives, so does all arithmetic of an x86 thread.
class FlushDenormals {
 public:
#ifdef __SSE2__
  explicit FlushDenormals(bool isOn = true) { _mm_setcsr(before_ | (isOn ? kInputsAndResults : 0)); }
  ~FlushDenormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned kInputsAndResults = 0x8040;
  const unsigned before_ = _mm_getcsr();
#else
  explicit FlushDenormals(bool = true) {}
#endif
};

// Each lane of `earlier` with the same lane of `later`.
inline Bits pairedLanes(Vec earlier, Vec later) {
  const Halves both = roundedHalves(earlier, later);
  return Bits(shuffled<byTurns>(both, both, kEachHalf));
}

// Pairs up the neighbours in `count` floats. It writes whole vectors, with zeros after the last value.
inline void pairAlong(const float* from, Index count, Pair* to) {
  Index at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
    store(to + at / 2, Bits(roundedHalves(load(from + at), load(from + at + kLanes))));
  }
  if (at == count) return;
  Vec rest[2] = {};
  eachVector(0, count - at, [&](auto part) { rest[part.at / kLanes] = part.get(from + at); });
  store(to + at / 2, Bits(roundedHalves(rest[0], rest[1])));
}

// Rows of a tile of sums that is two vectors wide: 16 of 32 registers, or 8 of 16, as the software form needs others.
constexpr Index kPairTileRows = kLanes == 16 ? 8 : 4;

}  // namespace millrace
