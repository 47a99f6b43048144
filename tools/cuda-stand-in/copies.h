// Copies and fills. Each is checked when it is asked for, and returns the work for a stream to run later.
// When kernels are idle there is no work: nothing is stored, and device memory reads as zeros.
#pragma once

#include "streams.h"

namespace standin {

Action upload(int card, u64 to, const void* from, u64 bytes);
Action readBack(int card, void* to, u64 from, u64 bytes);
Action copyOnCard(int card, u64 to, u64 from, u64 bytes);
Action fillWords(int card, u64 to, u32 value, u64 count);

}  // namespace standin
