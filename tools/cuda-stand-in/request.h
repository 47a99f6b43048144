// Turns the addresses of a warp into requests that are within bounds, aligned, free of races and counted.
#pragma once

#include "warp.h"

namespace standin {

// What makes an address in a space generic.
inline u64 windowOf(Space space) {
  return space == Space::Shared      ? kSharedWindow
         : space == Space::Local     ? kLocalWindow
         : space == Space::Parameter ? kParameterWindow
                                     : 0;
}

// Fills in the request of the first of `lanes` and of all others in the same region. Operand `position` is
// the address.
void locate(const Instruction& in, int position, Space space, Warp& warp, Lanes lanes, u32 bytes, Request& request);

// Checks the request for races and counts it. Returns the bytes that its offsets refer to.
char* admit(const Request& request, Warp& warp, Access access);

}  // namespace standin
