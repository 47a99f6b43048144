#pragma once

#include "simd.h"

namespace millrace {

// A typed array of any of a tensor's three numeric types.
struct Array {
  enum Type { kFloat, kInteger, kByte };

  void* data;
  Type type;
  Index length;

  // Calls body(pointer of the element type).
  template <class Body>
  void typed(Body body) const {
    if (type == kFloat) body(static_cast<float*>(data));
    else if (type == kInteger) body(static_cast<int32_t*>(data));
    else body(static_cast<uint8_t*>(data));
  }
};

}  // namespace millrace
