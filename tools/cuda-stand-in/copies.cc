#include "copies.h"

#include <algorithm>
#include <cstring>

#include "pose.h"
#include "races.h"

namespace standin {
namespace {

// A bad argument is refused, and leaves the card usable.
void checkArgument(int card, u64 address, u64 bytes) {
  try {
    memory.holding(address, bytes, card);
  } catch (Fault& fault) {
    fail(CUDA_ERROR_INVALID_VALUE, fault.message);
  }
}

char* touch(Footprint& footprint, u64 address, u64 bytes, Access access) {
  Allocation& allocation = memory.holding(address, bytes, footprint.card);
  u64 offset = address - allocation.base;
  Touch touch;
  (access == Access::Write ? touch.written : touch.read).push_back({offset, offset + bytes});
  footprint.touches.push_back({&allocation, touch});
  return allocation.data() + offset;
}

Action copyLater(u64 to, u64 from, u64 bytes) {
  return [=](Footprint& footprint) {
    memcpy(touch(footprint, to, bytes, Access::Write), touch(footprint, from, bytes, Access::Read), bytes);
  };
}

}  // namespace

Action upload(int card, u64 to, const void* from, u64 bytes) {
  checkArgument(card, to, bytes);
  Allocation* pinned = memory.at(u64(from));
  if (pinned) checkArgument(Allocation::kHost, u64(from), bytes);
  if (pose.idle) return nullptr;
  std::string given(static_cast<const char*>(from), bytes);
  // The driver copies memory that is not pinned before it returns.
  if (!pinned) {
    return [=, given = std::move(given)](Footprint& footprint) {
      given.copy(touch(footprint, to, bytes, Access::Write), bytes);
    };
  }
  return [=, given = std::move(given), deviceWrites = pinned->deviceWrites](Footprint& footprint) {
    copyLater(to, u64(from), bytes)(footprint);
    if (memory.at(u64(from))->deviceWrites == deviceWrites && memcmp(from, given.data(), bytes)) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "pinned memory was changed before its upload of ", bytes,
           " bytes had been awaited");
    }
  };
}

Action readBack(int card, void* to, u64 from, u64 bytes) {
  checkArgument(card, from, bytes);
  bool isPinned = memory.at(u64(to));
  if (isPinned) checkArgument(Allocation::kHost, u64(to), bytes);
  if (pose.idle) return memset(to, 0, bytes), nullptr;
  if (isPinned) return copyLater(u64(to), from, bytes);
  return [=](Footprint& footprint) { memcpy(to, touch(footprint, from, bytes, Access::Read), bytes); };
}

Action copyOnCard(int card, u64 to, u64 from, u64 bytes) {
  checkArgument(card, to, bytes);
  checkArgument(card, from, bytes);
  if (to < from + bytes && from < to + bytes) fail(CUDA_ERROR_INVALID_VALUE, "a copy's source and target overlap");
  return pose.idle ? nullptr : copyLater(to, from, bytes);
}

Action fillWords(int card, u64 to, u32 value, u64 count) {
  checkArgument(card, to, 4 * count);
  if (to % 4) fail(CUDA_ERROR_INVALID_VALUE, "misaligned: a fill of words at ", hex(to));
  if (pose.idle) return nullptr;
  return [=](Footprint& footprint) {
    std::fill_n(reinterpret_cast<u32*>(touch(footprint, to, 4 * count, Access::Write)), count, value);
  };
}

}  // namespace standin
