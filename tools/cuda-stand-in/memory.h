// Device memory and pinned host memory, and the bytes of them that a piece of work touches.
#pragma once

#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "fault.h"

namespace standin {

constexpr u8 kPoison = 0xff;  // NaN as a float, and -1 as an index

// Where a generic address points into a block's or a thread's own memory. Each window is 2^40 bytes wide.
constexpr int kWindowBits = 40;
constexpr u64 kSharedWindow = u64(1) << kWindowBits, kLocalWindow = 2 * kSharedWindow,
              kParameterWindow = 3 * kSharedWindow;

// Zeros that cost nothing until they are touched.
template <class T>
class Zeroed {
 public:
  void reset(size_t count) {
    values_.reset(count ? static_cast<T*>(calloc(count, sizeof(T))) : nullptr);
    if (count && !values_) fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left");
    count_ = count;
  }
  T* data() const { return values_.get(); }
  size_t size() const { return count_; }

 private:
  std::unique_ptr<T, decltype(&free)> values_{nullptr, free};
  size_t count_ = 0;
};

// A stretch of addresses that an access must stay within.
struct Region {
  u64 base = 0, size = 0;
  Zeroed<char> bytes;
  Zeroed<u32> writes, reads;  // who last wrote and read each cell: see races.h

  void fill(u64 start, u64 count, u8 value);
  void keepTags(int cellShift);
};

struct Range {
  u64 begin, end;
};
using Ranges = std::vector<Range>;  // in order, and apart

struct Touch {
  Ranges read, written;
};

struct Allocation : Region {
  static constexpr int kPageBits = 12;
  static constexpr int kHost = -1;

  int card = kHost;
  u32 lastWrite = 0;  // no tag in `writes` is later
  u64 deviceWrites = 0;
  std::vector<u8> touchedPages;  // by the running launch

  struct PastUse {
    u64 position;  // in its stream
    const char* name;
    Touch touch;
  };
  std::map<u32, std::deque<PastUse>> pastUses;  // by stream, while other streams may still race with them

  char* data();  // poisoned when first asked for
};

class Memory {
 public:
  u64 allocate(int card, u64 size);
  void release(u64 address, bool isHost);
  Allocation* at(u64 address);
  Allocation& holding(u64 address, u64 size, int card);  // or a fault that says why there is none
  u64 usedOn(int card) { return used_[card]; }
  void forgetTags();

 private:
  std::map<u64, Allocation> allocations_;
  std::map<u64, u64> freed_;  // the sizes, by address
  std::map<int, u64> used_;
  u64 nextAddress_ = u64(1) << 44;
};

extern Memory memory;

// What one copy or launch touches.
struct Footprint {
  int card;
  std::vector<std::pair<Allocation*, Touch>> touches;
};

}  // namespace standin
