// The modifiers that floating-point arithmetic, comparisons and conversions have in common.
#pragma once

#include <cfenv>
#include <cmath>
#include <limits>

#include "lanewise.h"

namespace standin {

enum Rounding : u8 { kNearest, kTowardZero, kDown, kUp };

class RoundingScope {
 public:
  explicit RoundingScope(u8 rounding) : changes_(rounding != kNearest) {
    if (changes_) fesetround(rounding == kTowardZero ? FE_TOWARDZERO : rounding == kDown ? FE_DOWNWARD : FE_UPWARD);
  }
  ~RoundingScope() {
    if (changes_) fesetround(FE_TONEAREST);
  }

 private:
  bool changes_;
};

template <class T>
T flushSubnormal(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T(0), value) : value;
}

// NaN becomes 0.
template <class T>
T saturate(T value) {
  return value > 0 ? (value < 1 ? value : T(1)) : T(0);
}

}  // namespace standin
