#pragma once

#include <algorithm>
#include <vector>

#include "simd.h"

namespace millrace {

// Working memory that is kept between calls, since fresh pages cost more than a small kernel does.
class Scratch {
 public:
  // Room for `count` floats that starts on a cache line. Earlier contents are not kept.
  float* take(Index count) {
    size_t lines = std::max<Index>(1, divideUp(count, kLine));
#ifdef __SANITIZE_ADDRESS__
    // Room left over from a larger call would hide an overrun.
    lines_ = std::vector<Line>(lines);
#endif
    if (lines_.size() < lines) lines_ = std::vector<Line>(lines + lines / 4);
    return reinterpret_cast<float*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    float values[kLine];
  };
  std::vector<Line> lines_;
};

// Several pieces of scratch memory, for a kernel that asks for the same ones in the same order at each call.
class Arena {
 public:
  // Lets go of all pieces.
  Arena& restart() { return used_ = 0, *this; }

  float* take(Index count) {
    if (used_ == pieces_.size()) pieces_.emplace_back();
    return pieces_[used_++].take(count);
  }

 private:
  std::vector<Scratch> pieces_;
  size_t used_ = 0;
};

}  // namespace millrace
