// What every part of the stand-in throws. The driver's entry points turn it into a status and a line on
// stderr.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <sstream>
#include <string>

namespace standin {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;

struct Fault {
  CUresult status;
  std::string message;
  int lane = -1;  // if one thread of a warp is to blame
};

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

inline std::string hex(u64 value) { return join("0x", std::hex, value); }

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(CUresult status, Parts... parts) {
  throw Fault{status, join(parts...)};
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void failLane(int lane, CUresult status, Parts... parts) {
  throw Fault{status, join(parts...), lane};
}

template <class... Parts>
[[noreturn]] void refusePtx(Parts... parts) {
  fail(CUDA_ERROR_INVALID_PTX, parts...);
}

}  // namespace standin
