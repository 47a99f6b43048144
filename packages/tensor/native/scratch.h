#pragma once

#include <vector>

#include "simd.h"

namespace millrace {

// Working memory that is kept between calls, since fresh pages cost more than a small kernel does.
class Scratch {
 public:
  // Room for `count` floats that starts on a cache line. Earlier contents are not kept.
  float* take(Index count) {
    size_t lines = divideUp(count, 16) + 1;
    if (lines_.size() < lines) lines_ = std::vector<Line>(lines + lines / 4);
    return reinterpret_cast<float*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    float values[16];
  };
  std::vector<Line> lines_;
};

}  // namespace millrace
