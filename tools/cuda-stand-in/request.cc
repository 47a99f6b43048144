#include "request.h"

#include <algorithm>

#include "pose.h"

namespace standin {
namespace {

Space spaceOf(u64 address) {
  for (Space space : {Space::Shared, Space::Local, Space::Parameter}) {
    if (address >> kWindowBits == windowOf(space) >> kWindowBits) return space;
  }
  return Space::Global;
}

Allocation& allocationAt(Machine& machine, u64 address, u32 bytes, int lane) {
  for (auto& [allocation, touch] : machine.footprint.touches) {
    if (allocation->size >= bytes && address - allocation->base <= allocation->size - bytes) return *allocation;
  }
  try {
    Allocation& allocation = memory.holding(address, bytes, machine.footprint.card);
    if (allocation.size > UINT32_MAX)
      fail(CUDA_ERROR_NOT_SUPPORTED, "kernels here cannot use an allocation of 4 GiB or more");
    allocation.keepTags(machine.races.cellShift());
    allocation.touchedPages.resize((allocation.size >> Allocation::kPageBits) + 1);
    machine.footprint.touches.push_back({&allocation, {}});
    return allocation;
  } catch (Fault& fault) {
    fault.lane = lane;
    throw;
  }
}

Region& regionAt(Warp& warp, Space space, u64 address, u32 bytes, int lane) {
  Machine& machine = *warp.machine;
  if (space == Space::Global) return allocationAt(machine, address, bytes, lane);
  if (space != Space::Shared) return space == Space::Local ? warp.local : machine.parameters;
  // Rounded, so that an address just before a variable is blamed on that variable.
  u64 variable = ((address + (1 << kSharedSpacingBits) / 2) >> kSharedSpacingBits) - 1;
  if (variable >= machine.shared.size()) {
    failLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", hex(address), " is in no shared variable");
  }
  return machine.shared[variable];
}

const char* nameOf(Space space) {
  return space == Space::Shared ? "a shared variable" : space == Space::Local ? "local memory" : "the parameters";
}

[[gnu::noinline]] void checkAlignment(const u32* offsets, Lanes lanes, u64 base, u32 bytes) {
  forEachLane(lanes, [&](int lane) {
    if ((base + offsets[lane]) % bytes == 0) return;
    failLane(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: ", bytes, " bytes at ", hex(base + offsets[lane]),
             ", which is offset ", offsets[lane]);
  });
}

}  // namespace

void locate(const Instruction& in, int position, Space space, Warp& warp, Lanes lanes, u32 bytes, Request& request) {
  const int first = firstLane(lanes);
  const bool isWide = in.isWide(position);
  const u64 given = isWide ? warp.get(in, position, first) + in.offset : u32(warp.get(in, position, first) + in.offset);
  u64 window = 0;
  if (space == Space::Generic) window = windowOf(space = spaceOf(given));
  const u64 address = given - window;
  Region& region = regionAt(warp, space, address, bytes, first);
  const u64 size = space == Space::Local ? warp.machine->localBytes : region.size;
  const u64 start = address - region.base, base = region.base + window, last = size - bytes;
  if (size < bytes || start > last) {
    failLane(first, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", bytes, " bytes at offset ", i64(start), " of ",
             nameOf(space), " of ", size, " bytes");
  }

  alignas(64) u32 offsets[32];
  const u64 added = in.offset - base;
  if (isWide) {
    // Offsets that 32 bits cannot hold become one that is out of bounds too.
    const u64* bases = warp.row<u64>(in.operands[position]);
    for (int lane = 0; lane < 32; lane++) offsets[lane] = std::min<u64>(bases[lane] + added, UINT32_MAX);
  } else {
    const u32* bases = warp.row<u32>(in.operands[position]);
    for (int lane = 0; lane < 32; lane++) offsets[lane] = bases[lane] + u32(added);
  }
  u32 lowest, highest, anyBits;
  auto measure = [&] {
    lowest = highest = anyBits = start;
    for (int lane = 0; lane < 32; lane++) {
      u32 offset = offsets[lane];
      offset = lanes & kLaneBit[lane] ? offset : u32(start);
      request.offsets[lane] = offset;
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
      anyBits |= offset;
    }
  };
  measure();
  // Lanes that point elsewhere are left for the next request.
  if (highest > last) {
    lanes &= lanesWhere([&](int lane) { return offsets[lane] <= last; });
    measure();
  }
  if ((anyBits | base) & (bytes - 1)) checkAlignment(offsets, lanes, region.base, bytes);
  request.region = &region;
  request.space = space;
  request.lanes = lanes;
  request.bytes = bytes;
  request.begin = lowest;
  request.end = highest + bytes;
  request.pattern = lowest == highest ? Request::Uniform : Request::Scattered;
  if (highest - lowest == 31 * bytes && lanes == kAllLanes) {
    u32 strays = 0;
    for (u32 lane = 0; lane < 32; lane++) strays |= offsets[lane] ^ (lowest + lane * bytes);
    if (!strays) request.pattern = Request::Contiguous;
  }
  if (space == Space::Local) {
    for (u32 lane = 0; lane < 32; lane++) request.offsets[lane] += lane * u32(size);
    request.end += 31 * size;
    request.pattern = Request::Scattered;
  }
}

char* admit(const Request& request, Warp& warp, Access access) {
  Machine& machine = *warp.machine;
  if (request.space == Space::Parameter && access >= Access::Write) {
    failLane(firstLane(request.lanes), CUDA_ERROR_ILLEGAL_ADDRESS, "a write to the kernel's parameters");
  }
  if (request.space == Space::Local || request.space == Space::Parameter) return request.region->bytes.data();
  machine.races.check(request, access);
  if (pose.counting) machine.counters.count(request, access >= Access::Write);
  if (request.space == Space::Shared) return request.region->bytes.data();

  Allocation& allocation = static_cast<Allocation&>(*request.region);
  u8* pages = allocation.touchedPages.data();
  const u32 firstPage = request.begin >> Allocation::kPageBits, lastPage = (request.end - 1) >> Allocation::kPageBits;
  pages[firstPage] = pages[lastPage] = 1;
  if (lastPage - firstPage > 1) {
    for (u32 offset : request.offsets) pages[offset >> Allocation::kPageBits] = 1;
  }
  return allocation.data();
}

}  // namespace standin
