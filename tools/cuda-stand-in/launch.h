// Runs the blocks of one launch.
#pragma once

#include "counters.h"
#include "kernel.h"

namespace standin {

struct Extent {
  u32 x, y, z;

  u64 count() const { return u64(x) * y * z; }
  Extent position(u64 index) const { return {u32(index % x), u32(index / x % y), u32(index / x / y)}; }
};

struct Launch {
  const Kernel* kernel;
  Extent grid, block;
  u32 dynamicSharedBytes;
  std::string parameters;
};

void checkLimits(const Launch& launch, u32 dynamicSharedLimit);

// Adds what it touches to the footprint, and its counts to the totals.
void run(const Launch& launch, Footprint& footprint, KernelTotals& totals);

}  // namespace standin
