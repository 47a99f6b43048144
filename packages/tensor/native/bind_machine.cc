// Called from src/backends/cpu.
#include <sys/mman.h>

#include "exports.h"
#include "thread_pool.h"

namespace millrace {
namespace {

double callPrepareMemory(Arguments& in) {
  const Index count = in.size();
  const uintptr_t start = uintptr_t(in.floats(count));
#ifdef MADV_HUGEPAGE
  // Fewer page faults, and fewer misses in the address cache for a walk down a matrix's column.
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t first = (start + kHugePage - 1) & -kHugePage, end = (start + count * sizeof(float)) & -kHugePage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
  return -start % (kLine * sizeof(float));
}

double callSetThreads(Arguments& in) {
  setThreadCount(in.size());
  return 0;
}

// Intel's cores have the instruction too, but it does half the work of their float32 ones in the same time.
double callHasFastBf16(Arguments&) {
#ifdef __AVX512BF16__
  return __builtin_cpu_is("amd") != 0;
#else
  return false;
#endif
}

const Exports exports{
    {"hasFastBf16", callHasFastBf16},
    {"prepareMemory", callPrepareMemory},
    {"setThreads", callSetThreads},
};

}  // namespace
}  // namespace millrace
